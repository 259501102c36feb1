"""A real Mosquitto broker, a device on it, and a relay that spoils connections to it."""

import asyncio
import getpass
import json
import secrets
import subprocess
import tempfile
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from support.contract import Harness
from support.programs import conda_program, free_port, running_server

USERNAME, PASSWORD = "reach", "mqtt-password-for-tests"
_SPEC = "mosquitto=2.0"
_PUBACK, _QUOTA_EXCEEDED = 0x40, 0x97


@contextmanager
def mosquitto(*lines):
    """Yields the port of a broker that allows only `open/#`. `lines` join its config."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        config, passwords, acl = (Path(folder, name) for name in ("config", "passwords", "acl"))
        add_user = [conda_program(_SPEC, "mosquitto_passwd"), "-c", "-b", passwords]
        subprocess.run([*add_user, USERNAME, PASSWORD], check=True, capture_output=True)
        acl.write_text(f"user {USERNAME}\ntopic readwrite open/#\n")
        settings = [f"user {getpass.getuser()}", f"password_file {passwords}", f"acl_file {acl}"]
        config.write_text("\n".join([*settings, f"listener {port} 127.0.0.1", *lines, ""]))
        with running_server([conda_program(_SPEC, "mosquitto"), "-c", config], port=port):
            yield port


class Device:
    """Subscribes to a fresh topic, its `address`. Use it in `with`."""

    def __init__(self, port):
        name = secrets.token_hex(6)
        self.address = f"open/{name}/desk"
        self.reply_topic = f"open/{name}/replies"
        self.received = []
        self.settings = {
            "adapter": "mqtt",
            "host": "127.0.0.1",
            "port": port,
            "username": USERNAME,
            "password": PASSWORD,
            "client_id": name,
            "reply_topic": self.reply_topic,
        }
        self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5)

    def __enter__(self):
        subscribed, client = threading.Event(), self._client
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _userdata, message: self.received.append(message)
        client.username_pw_set(USERNAME, PASSWORD)
        client.connect("127.0.0.1", self.settings["port"])
        client.subscribe(self.address, qos=1)
        client.loop_start()
        assert subscribed.wait(30)
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    @property
    def payloads(self):
        return [json.loads(message.payload) for message in self.received]

    def publish(self, topic, payload, **options):
        payload = json.dumps(payload) if isinstance(payload, dict) else payload
        self._client.publish(topic, payload, qos=1, **options).wait_for_publish(30)

    def reply(self, payload):
        """Answers the latest message as MQTT 5 prescribes."""
        asked, echo = self.received[-1].properties, Properties(PacketTypes.PUBLISH)
        echo.CorrelationData = asked.CorrelationData
        self.publish(asked.ResponseTopic, payload, properties=echo)

    def press(self, label):
        question = self.payloads[-1]
        [button] = [each for each in question["buttons"] if each["label"] == label]
        self.reply({"payload": button["payload"], "token": question["token"]})


class BrokerRelay(Harness):
    """Passes packets on between the adapter and the broker, unless told to spoil one."""

    secrets = (PASSWORD,)

    def __init__(self, device):
        self.device = device
        self.address = device.address
        self.subscribed = asyncio.Event()
        self._spoil = {}
        self._writers = []

    @asynccontextmanager
    async def running(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.settings = self.device.settings | {"port": self._server.sockets[0].getsockname()[1]}
        try:
            yield self
        finally:
            self.go_down()

    def texts(self):
        return [payload["text"] for payload in self.device.payloads]

    def go_down(self):
        self._server.close()
        for writer in self._writers:
            writer.close()

    def drop_next(self):
        """Hangs up in place of the next PUBACK, from either side."""
        self._spoil[_PUBACK] = lambda packet: None

    def throttle_next(self):
        self._spoil[_PUBACK] = lambda packet: bytes([_PUBACK, 3, *packet[2:4], _QUOTA_EXCEEDED])

    def refuse_recipient(self):
        return "closed/desk"

    async def _serve(self, reader, writer):
        port = self.device.settings["port"]
        from_broker, to_broker = await asyncio.open_connection("127.0.0.1", port)
        self._writers += [writer, to_broker]
        await asyncio.gather(self._pass(reader, to_broker), self._pass(from_broker, writer))

    async def _pass(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                packet = await _read_packet(reader)
                if spoil := self._spoil.pop(packet[0], None):
                    packet = spoil(packet)
                if packet is None:
                    break
                writer.write(packet)
                if packet[0] >> 4 == PacketTypes.SUBACK:
                    self.subscribed.set()
        writer.close()


async def _read_packet(reader):
    header = await reader.readexactly(2)
    while header[-1] & 0x80:
        header += await reader.readexactly(1)
    length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[1:]))
    return header + await reader.readexactly(length)
