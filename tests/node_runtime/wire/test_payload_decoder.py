import json
import random
import shutil
import subprocess
from datetime import datetime

import pytest

from pondear.node_runtime.wire.packets import Count, Detection, PacketError, decode
from pondear.node_runtime.wire.payload_decoder import decoder_source
from pondear.node_runtime.wire.sender import DetectedEvent, Sender

LABELS = ('"};throw 1;//', "grenouille rieuse \u2028é", "__proto__")
RECEIVED = 1_746_000_000


# Duktape is an ECMAScript 5.1 engine, as The Things Stack needs.
@pytest.fixture(params=["node", "duk"])
def run_decoder(request, tmp_path):
    def run(models, payloads, port=8):
        call = f"decodeUplink({{bytes: bytes, fPort: {port}, recvTime: new Date({RECEIVED}000)}})"
        cases = json.dumps([list(payload) for payload in payloads])
        script = f"console.log(JSON.stringify({cases}.map(function (bytes) {{ return {call}; }})));"
        (tmp_path / "run.js").write_text(decoder_source(models) + script)
        assert shutil.which(request.param), "install nodejs and duktape"
        return json.loads(
            subprocess.run([request.param, tmp_path / "run.js"], capture_output=True, check=True).stdout
        )

    return run


def as_json(record):
    fields = record._asdict()
    if isinstance(record, Detection | Count):
        fields["label_index"] = fields.pop("label")
    if isinstance(record, Detection):
        fields["confidence"] = round(fields["confidence"], 3)
        del fields["duration"]
    elif not isinstance(record, Count):
        fields["flags"] = record.flags.names()
    return fields


def test_it_agrees_with_the_python_decoder_on_random_payloads(run_decoder):
    rng = random.Random(0)
    firsts = [0x14, 0x15, 0x16, 0x1C, 0x1E, 0x17, 0x12, 0x24, 0x25, 0x25, 0x34]
    payloads = [
        b"",
        *(bytes([rng.choice(firsts)]) + rng.randbytes(rng.choice([5, 10, 10, 12, 20])) for _ in range(1500)),
    ]
    read = 0
    for payload, result in zip(payloads, run_decoder([], payloads), strict=True):
        try:
            packet = decode(payload)
        except PacketError:
            assert list(result) == ["errors"]
            continue
        data, read = result["data"], read + 1
        assert (data["model"], data["boot"], data["exact"]) == (packet.model, packet.boot, packet.exact)
        records = data[f"{type(packet.records[0]).__name__.lower()}s"]
        for sequence, (found, record) in enumerate(
            zip(records, packet.records, strict=True), packet.sequence
        ):
            assert datetime.fromisoformat(found.pop("time")).timestamp() == RECEIVED - record.age
            assert found == {**as_json(record), "sequence": sequence % 4096}
    assert read > 300


def test_labels_stay_text_and_come_only_from_the_packets_own_model(run_decoder, make_model):
    ours, retrained, unknown = (
        make_model(LABELS),
        make_model(LABELS[::-1], seed=1),
        make_model(LABELS, seed=2),
    )
    calls = [DetectedEvent(0, 1, label, 0.8) for label in range(4)]
    payloads = [Sender(model.id, 16000, 1).pack(calls, 1, short=True) for model in (ours, retrained, unknown)]
    results = run_decoder([ours, retrained], payloads)
    named = [tuple(record.get("label") for record in result["data"]["detections"]) for result in results]
    assert named == [(*LABELS, None), (*LABELS[::-1], None), (None,) * 4]
    assert [len(result["warnings"]) for result in results] == [0, 0, 1]
    assert "port 8" in run_decoder([ours], payloads[:1], port=2)[0]["errors"][0]
