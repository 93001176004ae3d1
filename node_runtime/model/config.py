"""A model in the core's own units and structs. The host runs this, and exports print or pack it."""

import math

from pondear.node_runtime.model import tables
from pondear.node_runtime.model.file import BACKGROUND, GAIN_ONE, Model
from pondear.node_runtime.model.front_end import BLOCKS, MAX_EVENT_HOPS, FrontEnd
from pondear.node_runtime.model.structs import (
    CERTAIN,
    DecisionConfig,
    DenoiseConfig,
    FrontEndConfig,
    GateConfig,
    ModelConfig,
)

AMPLITUDE_Q8_PER_DB = 256 / (20 * math.log10(2))
POWER_Q8_PER_DB = 2 * AMPLITUDE_Q8_PER_DB
POOLED_ROWS = 16  # the most coefficients that a pooling block takes
CUTS = 16  # the length of the table that subtracts noise in logarithms


def model_config(model: Model) -> ModelConfig:
    """Fills a `pondear_model`."""
    net = model.network
    return ModelConfig(
        id=int(model.id[:8], 16),
        front_end=front_end_config(model.front_end) if model.front_end else FrontEndConfig(),
        network=tables.network_config(net.inputs, net.w1, net.b1, net.shift1, net.w2, net.b2, net.shift2),
        decision=_decision_config(model),
    )


def front_end_config(settings: FrontEnd) -> FrontEndConfig:
    return FrontEndConfig(
        rate=settings.rate,
        frame=settings.frame,
        hop=settings.hop,
        bands=settings.bands,
        coefficients=settings.coefficients,
        work_words=tables.spectrum_work_words(settings.frame),
        blocks=sum(1 << BLOCKS.index(name) for name in set(settings.blocks)),
        active_amplitude=round(255 * 10 ** (-settings.active_db / 20)),
        audible_gain=65535 // (settings.blank_steps + 1),
        gate=_gate_config(settings),
        spectrum=tables.spectrum_config(
            settings.rate,
            settings.frame,
            settings.bands,
            settings.low_hz,
            settings.high_hz,
            settings.corner_hz,
        ),
        dct=tables.dct_config(settings.bands, min(max(settings.coefficients, POOLED_ROWS), settings.bands)),
        denoise=_denoise_config(settings),
    )


def _gate_config(settings: FrontEnd) -> GateConfig:
    hop_s = settings.hop / settings.rate
    return GateConfig(
        lag=settings.gate_lag,
        open_q8=round(settings.gate_db * AMPLITUDE_Q8_PER_DB),
        rise_q16=min(math.ceil(256 * settings.gate_rise_db_per_s * AMPLITUDE_Q8_PER_DB * hop_s), 65535),
        hangover=settings.hops(settings.hangover_s),
        longest=settings.hops(settings.longest_s, MAX_EVENT_HOPS),
        patience=settings.hops(settings.patience_s),
        smoothing_bits=settings.gate_smoothing_hops.bit_length() - 1,
        fall_bits=settings.gate_fall_hops.bit_length() - 1,
        idle=settings.idle_hops,
    )


def _denoise_config(settings: FrontEnd) -> DenoiseConfig:
    hop_s, kept = settings.hop / settings.rate, settings.noise_kept
    shares = (max(1 - settings.noise_multiple * 2 ** (-(i + 0.5) / 2), 0) + kept for i in range(CUTS))
    return DenoiseConfig(
        smoothing_q12=math.ceil(4096 * min(hop_s / settings.noise_smoothing_s, 1)),
        rise_q8=math.ceil(settings.noise_rise_db_per_s * POWER_Q8_PER_DB * hop_s),
        decay_q8=math.ceil(settings.peak_decay_db_per_s * POWER_Q8_PER_DB * hop_s),
        start_q8=round(settings.noise_start_db * POWER_Q8_PER_DB),
        cuts_q8=[round(-256 * math.log2(share / (1 + kept))) for share in shares],
    )


def _decision_config(model: Model) -> DecisionConfig:
    decision, inputs, classes = model.decision, model.network.inputs, len(model.labels)
    rate = model.front_end.rate if model.front_end else 0  # a table's rows have no times, and so no memory
    # A table's features are real numbers, which the caller scales.
    centres, gains = (model.scaling.centre, model.scaling.gain) if model.front_end else ((), ())
    return DecisionConfig(
        features=inputs,
        classes=classes,
        work_words=max(tables.network_work_words(inputs), classes // 2 + 1),
        centre=[round(centre) for centre in centres],
        gain=[round(gain * GAIN_ONE) for gain in gains],
        sharpness=decision.sharpness,
        threshold=[
            CERTAIN + 1 if label == BACKGROUND else math.ceil(threshold * CERTAIN - 1e-6)
            for label, threshold in zip(model.labels, decision.thresholds, strict=True)
        ],
        activity=decision.activity,
        stickiness=decision.stickiness,
        half_life=round(decision.half_life_s * rate),
        independent=bool(decision.independent),
        carry_q8=decision.carry,
        carry_cap_q8=decision.carry_cap,
        carry_gap=round(decision.carry_gap_s * rate),
        offsets_q8=list(decision.offsets),
    )
