"""The files of a deployment: one folder for the server, and one for each member."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomli_w

from fedunlearn.deployment.certificates import Authority
from fedunlearn.deployment.keys import new_key_pair
from fedunlearn.errors import InputError
from fedunlearn.files import PRIVATE, new_folder, write_bytes

CONNECTION = "trial"
FLOWER_CONFIG, MEMBER_CONFIG, MEMBER_KEY, KEYS = "config.toml", "member.toml", "key", "keys"
AUTHORITY, LINK_CERTIFICATE, LINK_KEY = "ca.crt", "link.crt", "link.key"

_NGINX = """\
# Start it with: nginx -p THIS_FOLDER -c nginx.conf
daemon off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 4096; }}

http {{
    access_log off;
    server_tokens off;
    # nginx creates these at its start. With buffering off, it writes nothing to them.
    client_body_temp_path nginx-temp;
    proxy_temp_path nginx-temp;
    fastcgi_temp_path nginx-temp;
    scgi_temp_path nginx-temp;
    uwsgi_temp_path nginx-temp;

    upstream superlink {{
        server 127.0.0.1:{link_port} max_fails=0;
        keepalive 32;
        keepalive_timeout 4s;  # the SuperLink closes an idle connection after 5
    }}

    server {{
        listen {address} ssl;
        ssl_protocols TLSv1.3;
        ssl_certificate proxy.crt;
        ssl_certificate_key proxy.key;

        # The rest of the SuperLink's port runs code on every member, and asks for no credentials.
        location / {{ return 403; }}
        location = /v1/fleet/register-node {{ return 403; }}

        location ~ ^/v1/fleet/[a-z-]+\\z {{
            proxy_pass https://superlink$uri;
            proxy_ssl_verify on;
            proxy_ssl_name localhost;
            proxy_ssl_trusted_certificate ca.crt;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            client_max_body_size 64m;
            # Buffers would put models on this disk.
            proxy_request_buffering off;
            proxy_buffering off;
        }}
    }}
}}
"""


def write_trial(out: Path, members: Sequence[str], address: str, link_port: int) -> None:
    """`address` is the HOST:PORT that members dial, on which nginx listens."""
    host, authority = _check_address(address, link_port), Authority()
    _check_names(members)
    root = str(out.resolve() / "server" / AUTHORITY)  # Flower takes no relative path
    connection = {"address": f"127.0.0.1:{link_port}", "root-certificates": root}
    flower = {"superlink": {"default": CONNECTION, CONNECTION: connection}}
    server = {
        AUTHORITY: authority.certificate,
        FLOWER_CONFIG: tomli_w.dumps(flower).encode(),
        "nginx.conf": _NGINX.format(address=address, link_port=link_port).encode(),
    }
    server[LINK_CERTIFICATE], server[LINK_KEY] = authority.issue("link", "127.0.0.1", "localhost")
    server["proxy.crt"], server["proxy.key"] = authority.issue("proxy", host)
    pairs = {name: new_key_pair() for name in members}
    with new_folder(out) as folder:
        _write(folder / "server", server)
        _write(folder / "server" / KEYS, {f"{name}.pub": pairs[name][1] for name in members})
        for name, (private, _) in pairs.items():
            config = tomli_w.dumps({"name": name, "superlink": address}).encode()
            files = {AUTHORITY: authority.certificate, MEMBER_CONFIG: config, MEMBER_KEY: private}
            _write(folder / "members" / name, files)


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(0o700, parents=True)
    for name, content in files.items():
        write_bytes(folder / name, content, PRIVATE)


def _check_address(address: str, link_port: int) -> str:
    """Return its host. It goes into nginx's configuration, so it can be nothing but an address."""
    found = re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\]):([0-9]{1,5})", address)
    if not found or found[1] in ("0.0.0.0", "[::]"):
        raise InputError(
            f"--address needs the HOST:PORT that members dial, such as fed.example.org:8443, "
            f"but got {address!r}"
        )
    ports = {int(found[2]), link_port}
    if len(ports) < 2 or not all(0 < port < 65536 for port in ports):
        raise InputError("--address and --link-port need two different ports from 1 to 65535")
    return found[1].strip("[]")


def _check_names(members: Sequence[str]) -> None:
    for name in members:
        if not re.fullmatch(r"\w[\w .&+-]{0,99}(?<! )", name):
            raise InputError(
                f"{name!r} cannot name a member's folder. Give --member once for each, with "
                "letters, digits and any of ' .&+-_'."
            )
