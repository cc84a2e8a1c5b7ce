"""Running the network in bfloat16 where the hardware does that faster than float32."""

import torch

HAS_AMX: bool = getattr(torch.cpu, "_is_amx_tile_supported", bool)()  # Intel's matrix unit
_HAS_AVX512_BF16: bool = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (_HAS_AVX512_BF16 or HAS_AMX)


def padded_length(rows: int) -> int:
    """A batch length from a short list: the CPU's bfloat16 library compiles a kernel for each length."""
    step = max(16, 1 << max(rows.bit_length() - 5, 0))
    return -(-rows // step) * step
