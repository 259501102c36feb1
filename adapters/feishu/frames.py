"""The protobuf frames of Feishu's long connection."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

CONTROL, DATA = 0, 1
_MOST_UNFINISHED = 100

# Fields that are not named here survive in an acknowledgement, as protobuf keeps them.
_SCHEMA = """
name: "feishu.proto"
message_type {
  name: "Header"
  field { number: 1 name: "key" type: TYPE_STRING }
  field { number: 2 name: "value" type: TYPE_STRING }
}
message_type {
  name: "Frame"
  field { number: 1 name: "seq_id" type: TYPE_UINT64 }
  field { number: 2 name: "log_id" type: TYPE_UINT64 }
  field { number: 3 name: "service" type: TYPE_INT32 }
  field { number: 4 name: "method" type: TYPE_INT32 }
  field { number: 5 name: "headers" type: TYPE_MESSAGE type_name: "Header" label: LABEL_REPEATED }
  field { number: 8 name: "payload" type: TYPE_BYTES }
}
"""
_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
Frame: Any = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Frame"))


def headers_of(frame: Any) -> dict[str, str]:
    return {header.key: header.value for header in frame.headers}


def ping(service: int) -> bytes:
    headers = [{"key": "type", "value": "ping"}]
    frame = Frame(seq_id=0, log_id=0, service=service, method=CONTROL, headers=headers)
    return bytes(frame.SerializeToString())


def acknowledgement(frame: Any) -> bytes:
    frame.payload = b'{"code":200}'
    return bytes(frame.SerializeToString())


class Assembler:
    """Joins the frames that a large event is split into."""

    def __init__(self) -> None:
        self._parts: dict[str, dict[int, bytes]] = {}

    def add(self, frame: Any) -> bytes | None:
        """The event, once this frame completes it."""
        headers = headers_of(frame)
        event = headers.get("message_id", "")
        parts = self._parts.pop(event, {})
        parts[int(headers.get("seq", 0))] = frame.payload
        if len(parts) >= int(headers.get("sum", 1)):
            return b"".join(part for _, part in sorted(parts.items()))
        self._parts[event] = parts
        if len(self._parts) > _MOST_UNFINISHED:
            del self._parts[next(iter(self._parts))]
        return None
