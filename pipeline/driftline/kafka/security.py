"""TLS and SASL, and saying why a broker would not talk to us."""

import asyncio
import ssl
from functools import cache
from typing import Any

from aiokafka import errors
from aiokafka.conn import collect_hosts, create_conn

from driftline.errors import DriftlineError
from driftline.settings import Connection

_PROBE_TIMEOUT_S = 3.0
_DENIALS = {  # aiokafka gives each the name of what was asked for
    errors.TopicAuthorizationFailedError: "use the topic",
    errors.ClusterAuthorizationFailedError: "write to any topic",  # which starting a producer needs
    errors.GroupAuthorizationFailedError: "use the group",
    errors.TransactionalIdAuthorizationFailed: "use the transactional id",
}


@cache
def tls_context(connection: Connection) -> ssl.SSLContext | None:
    files = [path for path in (connection.tls_ca, connection.tls_cert, connection.tls_key) if path]
    if not (connection.tls or files):
        return None
    if connection.tls_key and not connection.tls_cert:
        raise DriftlineError("--tls-key needs --tls-cert")
    for path in files:
        path.open().close()  # OpenSSL would not say which file it cannot open
    try:
        context = ssl.create_default_context(cafile=connection.tls_ca)
    except ssl.SSLError as error:
        raise DriftlineError(f"--tls-ca {connection.tls_ca} holds no PEM certificate") from error
    try:
        if connection.tls_cert:
            context.load_cert_chain(connection.tls_cert, connection.tls_key, password="")  # or it would prompt
    except ssl.SSLError as error:
        raise DriftlineError(
            f"{connection.tls_cert} must hold a PEM certificate, and {connection.tls_key or 'it'} "
            "that certificate's key, with no passphrase"
        ) from error
    return context


def security_options(connection: Connection) -> dict[str, Any]:
    if bool(connection.sasl_user) != bool(connection.sasl_password):
        raise DriftlineError("logging in takes both --sasl-user and --sasl-password-file or DRIFTLINE_SASL_PASSWORD")
    context = tls_context(connection)
    return {
        "security_protocol": ("SASL_" if connection.sasl_user else "") + ("SSL" if context else "PLAINTEXT"),
        "ssl_context": context,
        "sasl_mechanism": connection.sasl_mechanism,
        "sasl_plain_username": connection.sasl_user,
        "sasl_plain_password": connection.sasl_password,
    }


def denied(action: str) -> DriftlineError:
    return DriftlineError(f"Kafka does not allow this user to {action}; `driftline topics` prints what it needs")


def explain_failure(error: errors.KafkaError) -> DriftlineError:
    if action := _DENIALS.get(type(error)):
        return denied(" ".join([action, *map(str, error.args)]))
    return DriftlineError(f"Kafka failed a request: {error}")


async def explain_refusal(connection: Connection, failure: Exception) -> str:
    """aiokafka only logs why it could not connect, so this tries once more to see."""
    where = f"Kafka at {connection.broker}"
    if not isinstance(failure, TimeoutError | ValueError):
        host, port, _ = collect_hosts(connection.broker)[0]
        try:
            async with asyncio.timeout(_PROBE_TIMEOUT_S):
                (await create_conn(host, port, **security_options(connection))).close()
            return f"{where} hangs up on us: does it want --sasl-user?"
        except errors.UnsupportedSaslMechanismError:
            return f"{where} does not offer --sasl-mechanism {connection.sasl_mechanism}"
        except errors.IllegalSaslStateError:
            return f"{where} does not use SASL: leave out --sasl-user"
        except errors.SaslAuthenticationFailed:
            return f"{where} refused the login of {connection.sasl_user}: check the user and the password"
        except ssl.SSLCertVerificationError as error:
            return f"the certificate of {where} is not trusted ({error.verify_message}): check --tls-ca"
        except (ssl.SSLError, ConnectionResetError, errors.KafkaError):
            return f"{where} hangs up on us: check that --tls, --tls-cert and --sasl-user match its listener"
        except OSError:
            pass
    return f"no Kafka broker answers at {connection.broker}; check --broker, or start one with `driftline broker`"
