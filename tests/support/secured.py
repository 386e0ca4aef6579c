"""A real broker that asks for TLS, logins and ACLs. Its plain listener is the administrator's."""

from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import trustme
from confluent_kafka import admin
from cryptography.hazmat.primitives import serialization

from driftline.trial.broker import Broker
from tests.support.commands import free_port, until

PASSWORD = "correct horse,battery=staple"  # SCRAM gives commas and equals signs a meaning
PLAIN_USER = "plain"
_RESOURCES = {"topic": "TOPIC", "group": "GROUP", "transactional-id": "TRANSACTIONAL_ID"}


class Secured(NamedTuple):
    plaintext: str
    sasl_ssl: str
    mutual_tls: str
    authority: trustme.CA
    ca_file: Path


def write_identity(authority, name, cert_file, key_file=None):
    """Without `key_file`, the key goes before the certificate. Kafka reads it only as PKCS 8."""
    issued = authority.issue_cert("127.0.0.1", common_name=name)
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (key_file or cert_file).write_bytes(key)
    issued.cert_chain_pems[0].write_to_path(cert_file, append=True)


@contextmanager
def secured_broker(folder):
    authority, ca_file, identity = trustme.CA(), folder / "ca.pem", folder / "broker.pem"
    authority.cert_pem.write_to_path(ca_file)
    write_identity(authority, "broker", identity)
    ports = {name: free_port() for name in ("PLAINTEXT", "SASL_SSL", "SSL", "CONTROLLER")}
    addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    modules, listener = "org.apache.kafka.common.security", "listener.name.sasl_ssl"
    config = {
        "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT",
        "controller.quorum.voters": f"1@{addresses['CONTROLLER']}",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": identity,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": ca_file,
        "ssl.client.auth": "required",  # which SASL listeners ignore
        "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]*).*$/$1/",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        f"{listener}.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_{PLAIN_USER}="{PASSWORD}";'
        ),
        f"{listener}.scram-sha-256.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        f"{listener}.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
    }
    with Broker(ports["PLAINTEXT"], config=config) as broker:
        yield Secured(broker.address, addresses["SASL_SSL"], addresses["SSL"], authority, ca_file)


def add_scram_user(client, user, mechanism):
    kind = admin.ScramCredentialInfo(admin.ScramMechanism[mechanism.replace("-", "_")], 4096)
    client.alter_user_scram_credentials([admin.UserScramCredentialUpsertion(user, kind, PASSWORD.encode())])[
        user
    ].result()


def allow(client, user, acls):
    """`acls` are as `driftline topics --json` prints them."""
    bindings = [
        admin.AclBinding(
            _RESOURCES[acl["resource"]],
            acl["name"],
            acl["pattern"],
            f"User:{user}",
            "*",
            operation.replace("Configs", "_Configs"),
            "ALLOW",
        )
        for acl in acls
        for operation in acl["operations"]
    ]
    for created in client.create_acls(bindings).values():
        created.result()
    everything = admin.AclBindingFilter("ANY", None, "ANY", f"User:{user}", None, "ANY", "ANY")
    until(lambda: set(bindings) <= set(client.describe_acls(everything).result()))
