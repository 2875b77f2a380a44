"""The settings of ReGEnUnlearn. `docs/regen.md` says where each default comes from."""

from pydantic import Field

from fedunlearn.options import Options


class SamplerOptions(Options):
    """All that the sampler's training reads."""

    # The sampler
    sampling_rate: float = Field(0.5, gt=0, le=1)  # s
    random_share: float = Field(0.2, ge=0, le=1)
    hops: int = Field(1, ge=0, le=10)  # K
    episode_steps: int = Field(2, ge=1, le=100)
    # Its training
    sampler_rounds: int = Field(10, ge=0, le=10_000)
    episodes: int = Field(4, ge=2, le=1000)
    sampler_rate: float = Field(0.2, gt=0)
    trial_steps: int = Field(1, ge=1, le=1000)
    # The ascent, which it tries
    ascent_rate: float = Field(0.015, gt=0)
    balanced: bool = True


class RegenOptions(SamplerOptions):
    """Its variants follow these too, and every method's recovery, so that they stay comparable."""

    # The prompts
    prompts: int = Field(32, ge=1, le=10_000)  # N_q
    tokens: int = Field(10, ge=1, le=200)  # q
    link_threshold: float = Field(0.5, ge=0, lt=1)  # η
    prompt_epochs: int = Field(2, ge=0, le=10_000)  # E
    prompt_rate: float = Field(0.003, gt=0)
    # The ascent
    ascent_steps: int = Field(3, ge=0, le=10_000)
    guidance: float = Field(1e-4, ge=0)  # λ_u
    # Recovery
    recovery_rounds: int = Field(2, ge=0, le=10_000)
    recovery_steps: int = Field(3, ge=1, le=1000)
    recovery_rate: float = Field(0.005, gt=0)


class RegenDpOptions(Options):
    """What `regen-dp` adds. The privacy budget is in the settings `dp-epsilon` and `dp-delta`."""

    clip: float = Field(0.001, gt=0)
    server_step: float = Field(0.7, ge=0)
    upload: bool = True
    # In place of `regen`'s: the server's step is far longer than the ascent.
    recovery_rounds: int = Field(5, ge=0, le=10_000)
    recovery_rate: float = Field(0.01, gt=0)
