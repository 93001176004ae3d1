// What CMSIS-DSP needs of CMSIS-Core, which its source archive lacks. Without this it loses its DSP instructions.
#include <stdint.h>

#define __ALIGNED(bytes) __attribute__((aligned(bytes)))
#define __STATIC_INLINE static inline
#define __STATIC_FORCEINLINE static inline __attribute__((always_inline))
#define __ASM __asm__
#define __WEAK __attribute__((weak))
#define __CLZ(x) ((uint8_t)((x) ? __builtin_clz(x) : 32))

__STATIC_FORCEINLINE uint32_t __ROR(uint32_t x, uint32_t by) { return x >> (by & 31) | x << (-by & 31); }

#ifdef __ARM_FEATURE_DSP
#include <arm_acle.h>

#define __SSAT __ssat
#define __USAT __usat
#define __QADD __qadd
#define __QSUB __qsub
#define __QADD16 __qadd16
#define __QSUB16 __qsub16
#define __QASX __qasx
#define __QSAX __qsax
#define __SHADD16 __shadd16
#define __SHSUB16 __shsub16
#define __SHASX __shasx
#define __SHSAX __shsax
#define __SMUAD __smuad
#define __SMUADX __smuadx
#define __SMUSD __smusd
#define __SMUSDX __smusdx
#define __SMLAD __smlad
#define __SMLADX __smladx
#define __SMLSDX __smlsdx
#define __SMLALD __smlald
#define __SMLALDX __smlaldx
#define PACK(instruction, a, b, shift)                                    \
    ({                                                                    \
        uint32_t packed;                                                  \
        __asm__(instruction : "=r"(packed) : "r"(a), "r"(b), "I"(shift)); \
        packed;                                                           \
    })
#define __PKHBT(a, b, shift) PACK("pkhbt %0, %1, %2, lsl %3", a, b, shift)
#define __PKHTB(a, b, shift) ((shift) ? PACK("pkhtb %0, %1, %2, asr %3", a, b, (shift) ?: 1) : __PKHBT(b, a, 0))
#else
__STATIC_FORCEINLINE int32_t __SSAT(int32_t x, uint32_t bits) {
    int32_t most = (int32_t)((1u << (bits - 1)) - 1);
    return x > most ? most : x < ~most ? ~most : x;
}
__STATIC_FORCEINLINE uint32_t __USAT(int32_t x, uint32_t bits) {
    uint32_t most = (1u << bits) - 1;
    return x < 0 ? 0 : (uint32_t)x > most ? most : (uint32_t)x;
}
#endif
