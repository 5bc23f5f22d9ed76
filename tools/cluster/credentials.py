"""A throwaway certificate authority, broker certificate and password."""

import secrets
from pathlib import Path

from .errors import run_checked
from .plan import HOST


class Credentials:
    user = "piste"

    def __init__(self, cluster_folder: Path) -> None:
        self.folder = cluster_folder / "credentials"
        self.ca_file = self.folder / "ca.crt"
        self.keystore = self.folder / "broker.pem"

    @property
    def password(self) -> str:
        return (self.folder / "password").read_text()

    def generate(self) -> None:
        self.folder.mkdir(mode=0o700)
        self._certify("ca", "/CN=piste throwaway CA")
        self._certify(
            "broker",
            f"/CN={HOST}",
            *("-CA", "ca.crt", "-CAkey", "ca.key"),
            *("-addext", f"subjectAltName=IP:{HOST},DNS:localhost"),
            *("-addext", "basicConstraints=CA:FALSE"),
        )
        parts = [(self.folder / name).read_text() for name in ("broker.key", "broker.crt")]
        self.keystore.write_text("".join(parts))
        (self.folder / "ca.key").unlink()
        (self.folder / "password").write_text(secrets.token_hex(16))

    def _certify(self, name: str, subject: str, *options: str) -> None:
        command = [
            *("openssl", "req", "-x509", "-noenc", "-days", "365", "-subj", subject),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-keyout", f"{name}.key", "-out", f"{name}.crt"),
            *options,
        ]
        run_checked(f"make the {name} certificate", command, self.folder)
