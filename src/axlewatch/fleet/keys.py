"""A server's folder of keys, and the pass with which a car joins it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from axlewatch.core.errors import InputError
from axlewatch.core.files import made_folder, replacing

SERVER = "server.pem"
_NAME, _LONGEST, _LIFETIME = re.compile(r"\w[\w.-]{0,63}", re.ASCII), 1 << 14, timedelta(days=3650)


@dataclass(frozen=True)
class Pass:
    """A private key, with the one certificate that its owner trusts."""

    key: ec.EllipticCurvePrivateKey
    server_certificate: str

    @classmethod
    def load(cls, path: Path) -> Pass:
        try:
            text = _read(path)
            key, certificate = serialization.load_pem_private_key(text, None), x509.load_pem_x509_certificate(text)
        except ValueError, TypeError, UnsupportedAlgorithm:
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise InputError(f"{path}: this is not a key that `fleet keys` made")
        return cls(key, certificate.public_bytes(Encoding.PEM).decode())

    def save(self, path: Path) -> None:
        secret = self.key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        with replacing(path, private=True) as stream:
            stream.write(secret + self.server_certificate.encode())


def make_keys(folder: Path, cars: Sequence[str]) -> list[Path]:
    """The server's own if it has none, and a pass for each car. Nothing is ever replaced."""
    for name in cars:
        if not _NAME.fullmatch(name):
            raise InputError(f"a car's name has up to 64 letters, digits, dots and dashes; not {name!r}")
        if (folder / "cars" / f"{name}.pub").exists() or cars.count(name) > 1:
            raise InputError(f"{name} already has a key; delete cars/{name}.pub to revoke it")
    if not (made_folder(folder) / SERVER).exists():
        Pass(key := ec.generate_private_key(ec.SECP384R1()), _certificate_for(key)).save(folder / SERVER)
    certificate, passes = Pass.load(folder / SERVER).server_certificate, []
    for name in cars:
        passes.append(made_folder(folder / "passes") / f"{name}.pem")
        Pass(key := ec.generate_private_key(ec.SECP384R1()), certificate).save(passes[-1])
        with replacing(made_folder(folder / "cars") / f"{name}.pub") as stream:
            stream.write(key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    return passes


def enrolled(folder: Path) -> dict[str, bytes]:
    """Each car's public key, by its name."""
    Pass.load(folder / SERVER)
    keys = {}
    for path in sorted(folder.glob("cars/*.pub")):
        try:
            key = serialization.load_pem_public_key(_read(path))
        except ValueError, UnsupportedAlgorithm:
            raise InputError(f"{path}: this is not a public key") from None
        keys[path.stem] = key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    if len(set(keys.values())) < max(len(keys), 1):
        raise InputError(f"{folder}: has no cars, or two with one key; `fleet keys` enrols them")
    return keys


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(_LONGEST)
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error


def _certificate_for(key: ec.EllipticCurvePrivateKey) -> str:
    name, now = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "axlewatch fleet")]), datetime.now(UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - timedelta(days=1), now + _LIFETIME
    )
    return builder.sign(key, hashes.SHA384()).public_bytes(Encoding.PEM).decode()
