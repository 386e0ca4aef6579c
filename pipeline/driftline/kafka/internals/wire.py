"""How our connections send and receive. Other aiokafka clients in this process are left alone.

aiokafka copies a request's records once for each level of its schema, eight times in all. It gathers a
response in a buffer that grows, and copies it out twice.
"""

import asyncio
import weakref
from io import BytesIO
from typing import Any

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.types import Array, Bytes, Int32, Schema
from aiokafka.util import wait_for

CLIENT_ID = "driftline"
_LARGEST_RESPONSE = 1 << 28  # far above any fetch; the first bytes of "HTTP" or of TLS read as more

_stock_send, _stock_reader_task = AIOKafkaConnection.send, AIOKafkaConnection._create_reader_task


def _send(connection: AIOKafkaConnection, request: Any, expect_response: bool = True) -> Any:
    if connection._client_id == CLIENT_ID:
        if isinstance(request, MetadataRequest):
            # aiokafka asks brokers to create any topic that it looks up, so a mistyped name would appear, and a
            # deleted topic return, with the broker's default settings.
            request._allow_auto_topic_creation = False
        elif isinstance(request, ProduceRequest) and expect_response:
            return _send_records(connection, request)
    return _stock_send(connection, request, expect_response)


def _send_records(connection: AIOKafkaConnection, request: ProduceRequest) -> Any:
    if connection._writer is None:
        raise errors.KafkaConnectionError(f"No connection to broker at {connection.host}:{connection.port}")
    body, number = request.prepare(connection._versions), connection._next_correlation_id()
    header = body.build_request_header(correlation_id=number, client_id=CLIENT_ID).encode()
    pieces = [header, *pieces_of(body.SCHEMA, map(body.get_item, body.SCHEMA.names))]
    # The transport reports a failure to the protocol, which fails every open request.
    connection._writer.write(memoryview(b"".join([Int32.encode(sum(map(len, pieces))), *pieces])))
    answer = connection._loop.create_future()
    connection._requests.append((number, body, answer))
    return wait_for(answer, connection._request_timeout)


def pieces_of(kind: Any, value: Any) -> list[Any]:
    """What `kind.encode(value)` would join."""
    if type(kind) is Schema:
        return [piece for field, each in zip(kind.fields, value, strict=True) for piece in pieces_of(field, each)]
    if type(kind) is Array:
        return [Int32.encode(len(value)), *(piece for each in value for piece in pieces_of(kind.array_of, each))]
    return [Int32.encode(len(value)), value] if kind is Bytes else [kind.encode(value)]


class _Responses(asyncio.BufferedProtocol):
    """Receives each response straight into bytes of its size. The stock protocol still handles the end."""

    def __init__(self, connection: AIOKafkaConnection) -> None:
        self._connection, self._stock = weakref.ref(connection), connection._protocol
        self._expect(4, is_length=True)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._view[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        self._filled += nbytes
        if self._filled < len(self._view):
            return
        if not self._is_length:
            # Later, when the transport has let go of its view, the bytes can be had without a copy.
            asyncio.get_running_loop().call_soon(self._deliver, self._frame)
            self._expect(4, is_length=True)
        elif 0 < (size := int.from_bytes(self._view)) <= _LARGEST_RESPONSE:
            self._expect(size, is_length=False)
        else:
            self._expect(4, is_length=True)
            self._fail(ConnectionError("the answer is not Kafka's"))

    def eof_received(self) -> bool | None:
        return self._stock.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._stock.connection_lost(error)

    def _expect(self, size: int, is_length: bool) -> None:
        self._frame = BytesIO(bytes(size))
        self._view, self._filled, self._is_length = self._frame.getbuffer(), 0, is_length

    def _deliver(self, frame: BytesIO) -> None:
        if (connection := self._connection()) and connection._requests:
            try:
                connection._handle_frame(frame.getvalue())
            except Exception as error:
                self._fail(error)

    def _fail(self, error: Exception) -> None:
        if connection := self._connection():
            connection.close(CloseReason.CONNECTION_BROKEN, error)


def _create_reader_task(connection: AIOKafkaConnection) -> Any:
    if connection._client_id == CLIENT_ID:
        connection._writer.transport.set_protocol(_Responses(connection))
    return _stock_reader_task(connection)


AIOKafkaConnection.send, AIOKafkaConnection._create_reader_task = _send, _create_reader_task
