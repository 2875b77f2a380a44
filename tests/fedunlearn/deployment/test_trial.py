import shutil
import subprocess

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from fedunlearn.cli.main import main
from fedunlearn.deployment.keys import fingerprint, read_public_key
from fedunlearn.engines.processes import free_port
from fedunlearn.errors import InputError
from tests.banks import files_in


def set_up(folder, *more):
    return main(["setup", "--out", str(folder), "--member", "a", "--member", "Bank B", *more])


def test_each_folder_holds_only_its_own_secrets_and_only_its_owner_reads_them(tmp_path):
    assert set_up(tmp_path) == 0
    secrets = {name for name, content in files_in(tmp_path).items() if b"PRIVATE KEY" in content}
    assert secrets == {"server/link.key", "server/proxy.key", "members/a/key", "members/Bank B/key"}
    assert {(tmp_path / name).stat().st_mode & 0o077 for name in secrets} == {0}
    before = files_in(tmp_path)
    assert set_up(tmp_path) == 2
    assert files_in(tmp_path) == before


def test_the_proxys_certificate_is_for_the_name_that_members_dial(tmp_path):
    set_up(tmp_path, "--address", "fed.example.org:443")
    root, leaf = (
        x509.load_pem_x509_certificate((tmp_path / name).read_bytes())
        for name in ("members/a/ca.crt", "server/proxy.crt")
    )
    policy = PolicyBuilder().store(Store([root]))
    assert policy.build_server_verifier(x509.DNSName("fed.example.org")).verify(leaf, [])
    with pytest.raises(VerificationError):
        policy.build_server_verifier(x509.DNSName("other.example.org")).verify(leaf, [])


@pytest.mark.parametrize(
    "wrong",
    [
        ["--member", "../c"],
        ["--member", "c,d"],
        ["--member", ""],
        ["--address", "fed.example.org"],
        ["--address", "0.0.0.0:8443"],
        ["--address", "a:1; include /etc/passwd"],
        ["--address", "localhost:99999"],
        ["--address", "localhost:8000"],
    ],
)
def test_what_is_no_name_or_address_is_refused(wrong, tmp_path):
    assert set_up(tmp_path / "trial", *wrong) == 2
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")
def test_keys_and_fingerprints_are_those_of_ssh_keygen(tmp_path):
    def keygen(*arguments):
        return subprocess.check_output(["ssh-keygen", *arguments], cwd=tmp_path, text=True)

    set_up(tmp_path / "trial")
    assert (
        keygen("-yf", "trial/members/a/key") == (tmp_path / "trial/server/keys/a.pub").read_text()
    )
    keygen("-t", "ecdsa", "-b", "384", "-N", "", "-f", "own")
    mailed = tmp_path / "mailed.pub"
    mailed.write_text(f"\n{(tmp_path / 'own.pub').read_text()}\n", "utf-8-sig", newline="\r\n")
    assert fingerprint(read_public_key(mailed)) == keygen("-lf", "own.pub").split()[1]
    keygen("-t", "ed25519", "-N", "", "-f", "other")
    for wrong in ("own", "other.pub", "absent.pub"):
        with pytest.raises(InputError, match=wrong):
            read_public_key(tmp_path / wrong)


@pytest.mark.parametrize(
    ("connection", "status", "message"),
    [("trail", 2, "has no connection 'trail', only: trial"), ("trial", 1, "Is it running?")],
)
def test_a_superlink_that_is_not_there_gets_one_message(
    connection, status, message, tmp_path, monkeypatch, capsys
):
    set_up(tmp_path, "--link-port", str(free_port()))
    monkeypatch.setenv("FLWR_HOME", str(tmp_path / "server"))
    store = tmp_path / "store"
    assert (
        main(["train", "--superlink", connection, "--member", "a", "--store", str(store)]) == status
    )
    assert message in capsys.readouterr().err
    assert not store.exists()


def test_a_supernode_that_could_never_work_does_not_start(tmp_path, capsys):
    set_up(tmp_path)
    member = tmp_path / "members/a"
    command = ["supernode", str(member), "--data", str(tmp_path), "--state"]
    assert main([*command, str(member / "key/state")]) == 2
    assert "cannot be written to" in capsys.readouterr().err
    shutil.copy(tmp_path / "server/keys/a.pub", member / "key")
    assert main([*command, str(tmp_path / "state")]) == 2
    assert "is not a private ECDSA key" in capsys.readouterr().err
