"""HeteroFastSecureBoost: FATE's older name for HeteroSecureBoost's mix and layered modes."""

from dataclasses import replace

from fedflow.components import hetero_secureboost

MODULE = replace(
    hetero_secureboost.MODULE,
    name="HeteroFastSecureBoost",
    summary="HeteroSecureBoost under the name that FATE's jobs use with `work_mode` mix or layered.",
)
