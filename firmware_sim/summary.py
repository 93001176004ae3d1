"""A simulation's result as text."""

from typing import Any

from pondear.firmware_sim.image import SHARED


def summary(result: dict[str, Any]) -> str:
    parts = [_figures(result), _stages(result)]
    if "board" in result:
        parts.append(_board(result["board"], result["clock_mhz"]))
    return "\n\n".join("\n".join(lines) for lines in parts)


def _figures(result: dict[str, Any]) -> list[str]:
    if "seconds" in result:
        packets = len(result["detections"])
        heard = f"{result['seconds']:.1f} s of audio, {result['events']} events, {packets} packets"
    else:
        heard = f"the network alone, on {result['events']} rows of random inputs"
    rows = {
        "Same integers as the host": "yes" if result["matches_host"] else "NO",
        "RAM": f"{result['ram_bytes']:,} bytes, of which {result['stack_bytes']:,} are stack",
        "Flash": f"{result['flash_bytes']:,} bytes",
    }
    for unit in ("frame", "inference", "second"):
        if count := result[f"instructions_per_{unit}"]:
            rows[f"Instructions per {unit}"] = (
                f"{count:,} (an estimated {result[f'cycles_per_{unit}']:,} cycles)"
            )
    if "seconds" in result:
        rows["Lowest clock, estimated"] = (
            f"{result['lowest_clock_mhz']:.1f} MHz: the worst block takes "
            f"{result['worst_block_cycles']:,} cycles and has {result['block_ms']:.3g} ms"
        )
    if result["latency_ms"] is not None:
        rows["Latency, estimated"] = (
            f"{result['latency_ms']:,.1f} ms from an event's end, and at worst "
            f"{result['worst_latency_ms']:,.1f}, at {result['clock_mhz']} MHz"
        )
    return [
        f"Model {result['model']} on {result['chip']}: {heard}",
        *(f"{k:<28}{v}" for k, v in rows.items()),
    ]


def _stages(result: dict[str, Any]) -> list[str]:
    unit, count = ("second", result["seconds"]) if "seconds" in result else ("row", result["events"])
    lines = [f"{'Stage':<18}{f'Instructions/{unit}':>20}{'RAM':>9}{'Flash':>9}"]
    for stage, cost in result["stages"].items():
        name = "stack and helpers" if stage == SHARED else stage
        instructions = cost["instructions"] / count
        lines.append(f"{name:<18}{instructions:>20,.0f}{cost['ram_bytes']:>9,}{cost['flash_bytes']:>9,}")
    return lines


def _board(board: dict[str, Any], mhz: float) -> list[str]:
    lines = [
        f"{board['name']}: "
        + ("it fits" if board["fits"] else f"it does NOT fit: {'; '.join(board['problems'])}")
    ]
    if "sending_labels" not in board:
        return lines
    labels, audio = board["sending_labels"], board["sending_audio"]
    lines.append(f"{f'Estimates at {mhz} MHz':<28}{'Sending labels':>16}{'Sending audio':>16}")
    for title, key, style in (
        ("Microphone, mA", "microphone_ma", ",.2f"),
        ("Processor, mA", "processor_ma", ",.2f"),
        ("LoRa radio, mA", "radio_ma", ",.2f"),
        ("Mean current, mA", "mean_ma", ",.2f"),
        (f"Days on {board['battery_mah']:,.0f} mAh", "battery_days", ",.2f"),
        ("Time on air", "airtime_share", ",.1%"),
    ):
        lines.append(f"{title:<28}{labels[key]:>16{style}}{audio[key]:>16{style}}")
    return [
        *lines,
        "These hold if every hour sounds like this audio and each detection is a packet of its own.",
        "Above 100% on air, one radio could not keep up: the figures are then the charge that it would take.",
        f"Source: {board['source']}",
    ]
