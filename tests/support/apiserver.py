"""A real kube-apiserver and etcd on loopback. There is no node, so pods are admitted but never run."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPSConnection
from typing import NamedTuple

import trustme

from tests.support.commands import free_port, until
from tests.support.programs import program


class Answer(NamedTuple):
    status: int
    warning: str | None
    text: str


class ApiServer(NamedTuple):
    port: int
    token: str
    tls: ssl.SSLContext

    def request(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/apply-patch+yaml"}
        with closing(HTTPSConnection("127.0.0.1", self.port, context=self.tls)) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return Answer(response.status, response.getheader("Warning"), response.read().decode())

    def apply(self, manifest, namespace=None):
        """As `kubectl apply --server-side --validate=strict` does."""
        version = manifest["apiVersion"]
        group = f"/apis/{version}" if "/" in version else f"/api/{version}"
        within = f"/namespaces/{namespace}" if namespace else ""
        path = f"{group}{within}/{manifest['kind'].lower()}s/{manifest['metadata']['name']}"
        return self.request("PATCH", f"{path}?fieldManager=test&fieldValidation=Strict", manifest)


@contextmanager
def api_server(folder):
    authority = trustme.CA()
    server = ApiServer(free_port(), secrets.token_hex(16), ssl.create_default_context())
    authority.configure_trust(server.tls)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    authority.private_key_pem.write_to_path(folder / "accounts.pem")
    (folder / "tokens.csv").write_text(f"{server.token},admin,admin,system:masters\n")
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    commands = {
        "etcd": f"""--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client}
            --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}""",
        "kube-apiserver": f"""--etcd-servers={client} --bind-address=127.0.0.1 --secure-port={server.port}
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --authorization-mode=RBAC
            --tls-cert-file=server.pem --tls-private-key-file=server.pem --token-auth-file=tokens.csv
            --service-account-issuer=test --service-account-key-file=accounts.pem
            --service-account-signing-key-file=accounts.pem""",
    }
    with ExitStack() as stack:
        log, processes = stack.enter_context((folder / "log").open("w")), []
        for name, options in commands.items():
            process = subprocess.Popen([program(name), *options.split()], cwd=folder, stdout=log, stderr=log)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)

        def is_ready():
            assert all(process.poll() is None for process in processes), (folder / "log").read_text()[-3000:]
            try:
                return server.request("GET", "/readyz").status == 200
            except ConnectionError:
                return False

        until(is_ready)
        yield server
