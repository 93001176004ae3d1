"""The sites.csv beside a gateway's database, and what looking at a survey's may change."""

from datetime import datetime

import numpy as np
import pytest

from pondear.api import survey
from pondear.database.nodes.packets import Arrival
from pondear.gateway import sites_watch
from pondear.gateway.service import GatewayService
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import DetectedEvent, Sender

DUSK = datetime.fromisoformat("2026-04-30T19:00-04:00").timestamp()


def test_a_running_gateway_follows_its_sites_file_and_outlasts_a_slip(path, model, table, until, monkeypatch):
    monkeypatch.setattr(sites_watch, "_LOOK_S", 0)
    sites = path.with_name("sites.csv")
    sites.touch()

    def hear(node):
        payload = Sender(model.id, 16000, 1).pack([DetectedEvent(0, 1, 1, 0.9)], 0)
        gateway.deliver(Arrival(node, node, "MQTT", DUSK, payload, decode(payload)))

    with GatewayService(path, (), [model], timezone="UTC") as gateway:
        hear("a")
        until(lambda: "a,a," in sites.read_text())
        sites.write_text("folder,site,timezone\na,Mill pond,Mars\n")
        assert "line 2" in until(gateway.problems)[0]
        hear("b")
        until(lambda: gateway.stored == 2)
        sites.write_text("folder;site;timezone;clock_error\na;Mill pond;America/Manaus;+1:00:00\n")
        until(lambda: not gateway.problems())
    assert [row["time"][11:] for row in table(node="Mill pond")] == ["18:00:00.000-04:00"]
    assert "b;b;" in sites.read_text()


@pytest.mark.parametrize("sources", [(), ["serial:///none"]])
def test_a_gateways_zone_changes_no_survey(model, write_pcm16, tmp_path, sources):
    (tmp_path / "mill").mkdir()
    loudness = np.tile(np.repeat([10, 3000], [14000, 2000]), 3)
    write_pcm16(tmp_path / "mill/20260412_183000.wav", np.random.default_rng(0).normal(0, loudness))
    before = survey(model, tmp_path / "mill", tmp_path / "out", timezone="UTC", report=print)
    files = {file: file.read_bytes() for file in (tmp_path / "out").glob("*.csv")}
    with GatewayService(tmp_path / "out/pondear.sqlite", sources, timezone="America/Los_Angeles"):
        pass
    after = survey(model, None, tmp_path / "out", report=print)
    assert after.presences == before.presences and any(row.detections for row in after.presences)
    assert files == {file: file.read_bytes() for file in files}
