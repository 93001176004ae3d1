"""`simulate --board xiao`: runs the exported bytes, and scales what was on to a day."""

import math
import struct
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.export.board import PDM_RATE
from pondear.export.xiao.options import XiaoSettings, xiao_settings
from pondear.export.xiao.project import firmware, microphone, node_uf2
from pondear.firmware_sim import budget, results
from pondear.firmware_sim.feed import read_audio
from pondear.firmware_sim.link_run import Heard
from pondear.firmware_sim.season import DAY_S, SeasonPlan, make_plan, simulate_day
from pondear.firmware_sim.xiao.board import CLOCK_HZ, Xiao
from pondear.firmware_sim.xiao.energy import EnergyEstimate, battery_days, daily_mah
from pondear.firmware_sim.xiao.peripherals import PAGE_ERASE_S
from pondear.node_runtime.link.radio import REGIONS
from pondear.node_runtime.model.binary import pack_model
from pondear.node_runtime.model.binding import Event, Stream
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.sources.input_stage import Format, InputStage
from pondear.recordings.flash_log.reader import FlashRun, read_flash_log

_BLOCK_S = 0.1
_MEASURED_S = 120  # of listening in turns, from which a day is scaled


def host_events(model: Model, settings: XiaoSettings, blocks: list[NDArray[np.int16]]) -> list[Event]:
    """Returns the accepted events that a workstation finds in these blocks of the PDM's."""
    rate, gain_db = model.require_front_end().rate, settings.shared.gain_db(2)
    data = b"".join(block.tobytes() for block in blocks)
    if gain_db or rate != PDM_RATE:
        stage = InputStage(Format("S16_LE", PDM_RATE, 1), rate, gain_db=gain_db, for_chip=True)
        data = stage.convert(data)[0]
    return [event for event in Stream(model).push(data) if event.accepted]


def logged_run(board: Xiao) -> FlashRun:
    with TemporaryDirectory(prefix="pondear-") as folder:
        Path(folder, "CURRENT.UF2").write_bytes(board.current_uf2())
        return read_flash_log(Path(folder, "CURRENT.UF2")).runs[-1]


def _settings(config: Path | str | None, options: dict[str, Any]) -> tuple[XiaoSettings, SeasonPlan]:
    """Returns the node's settings, with the options applied, and the plan whose days are counted."""
    plan = make_plan(**options)
    given = {name: getattr(plan, name) for name in ("hours", "duty") if options[name]}
    if "hours" in given:
        given |= {"latitude": "0", "longitude": "0"}
    if options["region"] or options["sf"]:
        given["uplink"] = f"wio-e5://uart?region={plan.region}&sf={plan.lawful().sf}"
    settings = xiao_settings(Path(config) if config else None, **given)
    plan = plan._replace(hours=settings.shared.given.hours, duty=settings.shared.given.duty)
    if settings.shared.has_modem and "uplink" not in given:
        radio = settings.shared.link.radio
        plan = plan._replace(region=REGIONS[radio.region], sf=radio.spreading_factor)
    return settings, plan


def _without_uplink(settings: XiaoSettings) -> XiaoSettings:
    link = type(settings.shared.link).from_buffer_copy(settings.shared.link)
    link.radio.modem = 0
    given = replace(settings.shared.given, uplink="stdout")
    return settings._replace(shared=settings.shared._replace(given=given, link=link))


class OnTimes(NamedTuple):
    """The seconds for which each part is on."""

    listening: dict[str, float]  # in each second of the microphone's
    waking: float  # the processor's, in each second asleep
    clips: Counter[str]  # in all the stretches in which a clip was kept. They stand for a day's clips.


def _measure_turns(board: Xiao) -> OnTimes:
    """Runs the board until it has listened for long enough, and measures what was on."""

    def so_far() -> Counter[str]:
        cycles = {"processor": board.listening_cycles, "waking": board.clock - board.listening_cycles}
        processor_s = {name: count / CLOCK_HZ for name, count in cycles.items()}
        return board.peripherals.on_s + Counter(processor_s | {"all": board.now_s})

    usual, clips = Counter[str](), Counter[str]()
    while usual["microphone"] < _MEASURED_S and usual["all"] < DAY_S:
        before = so_far()
        board.run_for(10)
        spent = so_far() - before
        (clips if spent["flash"] > PAGE_ERASE_S else usual).update(spent)
    listening_s = usual["microphone"]
    waking = usual.pop("waking", 0) / max(usual.pop("all") - listening_s, 1)
    return OnTimes({name: seconds / listening_s for name, seconds in usual.items()}, waking, clips)


def _listening_s(board: Xiao, open_s: float, most_s: float) -> EnergyEstimate:
    """Returns the seconds listened on a day with no calls, and on one with all the longer turns that it allows."""
    if not most_s or open_s <= most_s:
        return EnergyEstimate(open_s, open_s)
    schedule = board.read(firmware().symbols["pondear_best_schedule"].start, 5)
    *_, follow_percent = struct.unpack("<2HB", schedule)
    return EnergyEstimate(most_s * (1 - follow_percent / 100), most_s)


def _season(
    board: Xiao, model: Model, settings: XiaoSettings, plan: SeasonPlan, heard: list[Heard], heard_s: float
) -> dict[str, Any]:
    """Estimates a day. Each figure is a pair: with the best of the currents and the weather, and with the worst."""
    use, open_s = _measure_turns(board), simulate_day(model, [], 1, plan).listened_s
    listening_s, cases = _listening_s(board, open_s, 60 * settings.daily_minutes), []
    modem_mah = uart_s = 0.0
    if settings.shared.has_modem:
        if listening_s.worst < open_s:  # a duty cycle stands for the turns
            plan = plan._replace(duty=f"4s/{round(4 * open_s / listening_s.worst)}s")
        day = simulate_day(model, heard, heard_s, plan)
        modem_mah, uart_s = 24 * budget.radio_ma(plan, day), day.frames * budget.AWAKE_S
    for case, seconds in enumerate(listening_s):
        on_s = {"asleep": float(DAY_S)} | {name: share * seconds for name, share in use.listening.items()}
        on_s["processor"] += use.waking * (DAY_S - seconds) + use.clips["processor"]
        on_s["flash"] = on_s.get("flash", 0) + use.clips["flash"]
        if uart_s:
            on_s |= {"uart": uart_s, "crystal": on_s["crystal"] + uart_s}
        cases.append((on_s, daily_mah(on_s, case) | ({"modem": modem_mah} if modem_mah else {})))
    (best_s, best_mah), (worst_s, worst_mah) = cases
    return {
        "plan": settings.describe(),
        "cycles_per_second": round(use.listening["processor"] * CLOCK_HZ),
        "seconds_on_per_day": {name: [best_s[name], worst_s[name]] for name in best_s},
        "mah_per_day": {name: [best_mah[name], worst_mah[name]] for name in best_mah},
    }


def simulate_xiao(
    model: Model, audio: Any, battery_mah: float, config: Path | str | None, **options: Any
) -> dict[str, Any]:
    """Plays a recording to the XIAO's firmware, at its own level. `options` are the hours, duty, region and sf."""
    front_end, (settings, plan), notes = model.require_front_end(), _settings(config, options), list[str]()
    microphone(model)  # refuses a model that a XIAO cannot run
    samples = np.concatenate([*read_audio(audio, front_end, PDM_RATE, notes)], dtype=np.float32)
    samples /= 10 ** (settings.gain_db / 20)
    seconds = len(samples) / PDM_RATE
    check_s = math.ceil(seconds + front_end.hangover_s + 1)

    def sound(first: int, count: int) -> NDArray[np.float32]:
        """Plays the recording once from the first block that is heard, and in a loop after the check."""
        places = np.arange(count) + first - round((board.peripherals.turns[0][0] + _BLOCK_S) * PDM_RATE)
        return samples[places % len(samples)] * ((places < len(samples)) | (places >= check_s * PDM_RATE))

    board = Xiao(node_uf2(model, _without_uplink(settings)._replace(check_s=check_s)), sound)
    logged_at = board.watch(firmware().symbols["pondear_logbook_detection"].start)
    board.run_for(check_s + 10)
    began_s, blocks = board.peripherals.turns[0]
    expected = host_events(model, settings, blocks[1 : 10 * check_s - 1])
    logged = logged_run(board).detections
    found = [(each.label, each.confidence) for each in logged if each.time + each.duration < check_s - 0.5]
    delays_ms = [
        1000 * (at_s - began_s - _BLOCK_S - event.end / front_end.rate)
        for event, at_s in zip(expected, logged_at, strict=False)
    ]
    heard = [(event.start / front_end.rate, event.label, event.confidence) for event in expected]
    season = _season(board, model, settings, plan.lawful(), heard, seconds)
    used_mah = [sum(pair[case] for pair in season["mah_per_day"].values()) for case in range(2)]
    days = sorted(battery_days(battery_mah, mah, case) for case, mah in enumerate(used_mah))
    problems = plan.problems() if settings.shared.has_modem else []
    return {
        "model": model.id,
        "chip": "cortex-m4",
        "clock_mhz": round(CLOCK_HZ / 1e6),
        "matches_host": found == [(event.label, event.confidence) for event in expected],
        "seconds": seconds,
        "detections": results.detections(model, expected),
        **results.latencies(delays_ms),
        "notes": notes,
        "cycles_per_second": season.pop("cycles_per_second"),
        "ram_bytes": sum(len(firmware().sections[name]) for name in (".bss", ".kept")) + board.stack_bytes,
        "stack_bytes": board.stack_bytes,
        "flash_bytes": len(firmware().flash) + len(pack_model(model)),
        "board": {
            "name": "xiao",
            "fits": not problems,
            "problems": problems,
            "battery_mah": battery_mah,
            "season": season | {"battery_days": days[0], "battery_days_range": days},
        },
    }
