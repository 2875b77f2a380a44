"""The keys by which SuperNodes prove who they are."""

import base64
from functools import cache
from pathlib import Path
from typing import cast

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from fedunlearn.errors import InputError


def new_key_pair() -> tuple[bytes, bytes]:
    """The private and the public file, as `ssh-keygen -t ecdsa -b 384` writes them."""
    key = ec.generate_private_key(ec.SECP384R1())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, serialization.NoEncryption())
    return private, key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n"


def read_public_key(path: Path) -> bytes:
    """Return the key in the form that Flower holds."""
    try:
        key = serialization.load_ssh_public_key(
            path.read_text(encoding="utf-8-sig").strip().encode()
        )
    except OSError as error:
        raise InputError(f"cannot read the public key {path}: {error.strerror}") from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise InputError(
            f"{path} is not a public ECDSA key. Give the .pub file of `ssh-keygen -t ecdsa -b 384`."
        )
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def check_private_key(path: Path) -> None:
    try:
        key = serialization.load_ssh_private_key(path.read_bytes(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise InputError(
            f"{path} is not a private ECDSA key without a passphrase. Make one with "
            '`ssh-keygen -t ecdsa -b 384 -N ""`.'
        )


@cache
def fingerprint(public_key: bytes) -> str:
    """What `ssh-keygen -l` shows of a key that Flower holds."""
    try:
        key = cast(ec.EllipticCurvePublicKey, serialization.load_pem_public_key(public_key))
    except ValueError:
        raise InputError("this SuperLink simulates its nodes, so give it a 'federation'") from None
    digest = serialization.ssh_key_fingerprint(key, hashes.SHA256())
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"
