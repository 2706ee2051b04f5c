#pragma once

// Include this before any of Highway's headers. Every target is another compilation of every kernel, so we keep
// the ones that machines in use choose: AVX-512, AVX2, NEON, and plain C++ for the rest.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | LACUNA_NEON | HWY_SCALAR))
// HWY_NEON needs the AES instructions, which we do not use and a Raspberry Pi 4 lacks. Highway 1.0.4 added the other.
#define LACUNA_NEON (HWY_NEON_WITHOUT_AES != 0 ? HWY_NEON_WITHOUT_AES : HWY_NEON)
// Plain C++ is the scalar target, since the emulated vectors of Highway 1.4 give 0 for a division by 0.
#define HWY_BROKEN_EMU128 1

#include <hwy/base.h>
#include <hwy/detect_targets.h>

#ifndef HWY_NEON_WITHOUT_AES
#define HWY_NEON_WITHOUT_AES 0
#endif

// With AddressSanitizer's checks in every copy, forced inlining makes one file take many minutes to compile.
#if HWY_IS_ASAN
#undef HWY_INLINE
#define HWY_INLINE inline
#undef HWY_FLATTEN
#define HWY_FLATTEN
#endif
