"""Running the network in bfloat16 where the hardware does that faster than float32."""

import torch


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    probes = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return device.type == "cpu" and any(getattr(torch.cpu, probe, bool)() for probe in probes)


def padded_length(rows: int) -> int:
    """A batch length from a short list: the CPU's bfloat16 library compiles a kernel for each length."""
    step = max(16, 1 << max(rows.bit_length() - 5, 0))
    return -(-rows // step) * step
