"""Playback in Firefox. A script that is added to the desk presses its keys, and reports to the test's own server."""

import json
import os
import queue
import signal
import subprocess

from flask import Response, request

from pondear.database.file import DATABASE
from pondear.web.dashboard import Dashboard, season

SCRIPT = """
const until = async (holds) => { while (!holds()) await new Promise((done) => setTimeout(done, 20)); };
const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const report = (seen) => fetch("/seen", { method: "POST", body: JSON.stringify(seen) });
const [desk, audio, canvas] = ["#desk", "#clip audio", "#clip canvas"].map((each) => document.querySelector(each));
addEventListener("error", (event) => report({ error: event.message ?? audio.error?.message }), true);
await until(() => desk.dataset.shown && audio.currentTime > 0);
const first = desk.dataset.shown;
const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
const seen = { seconds: audio.duration, shades: new Set(pixels).size };
await new Promise((done) => setTimeout(done, 400));
press("y");
await until(() => desk.dataset.shown && desk.dataset.shown !== first && audio.currentTime > 0);
const last = document.getElementById("last");
await until(() => last.textContent);
report({ ...seen, last: last.textContent });
"""
# Firefox is kept off the network: it is offline but for loopback, and looks up no name.
PREFERENCES = {
    "media.autoplay.default": 0,
    "media.cubeb.backend": "alsa",
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


def test_firefox_draws_and_plays_a_clip_and_then_the_next(survey_folder, tmp_path):
    seen = queue.Queue()
    with Dashboard(season(survey_folder / DATABASE), "127.0.0.1", 0, None) as pages:
        pages.app.add_url_rule("/test.js", "script", lambda: Response(SCRIPT, mimetype="text/javascript"))
        pages.app.add_url_rule(
            "/seen", "seen", lambda: seen.put(request.get_json(force=True)) or "", methods=["POST"]
        )

        @pages.app.after_request
        def add_script(response):
            if request.path == "/listen":
                response.data += b'<script src="/test.js" type="module"></script>'
            return response

        pages.start()
        profile = tmp_path / "profile"
        profile.mkdir()
        lines = (
            f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in PREFERENCES.items()
        )
        (profile / "user.js").write_text("\n".join(lines))
        (tmp_path / ".asoundrc").write_text("pcm.!default { type null }")  # a loudspeaker
        command = ["firefox-esr", "--headless", "--no-remote", "--profile", profile, f"{pages.url}listen"]
        with subprocess.Popen(
            command, env=os.environ | {"HOME": str(tmp_path)}, start_new_session=True
        ) as firefox:
            try:
                found = seen.get(timeout=120)
            finally:
                os.killpg(firefox.pid, signal.SIGKILL)
    assert "error" not in found and 2 < found["seconds"] < 7 and found["shades"] > 50
    assert " heard (" in found["last"]
