// The filter of decimation.py, in the host's library. Every processor gets the same integers.
#include <stddef.h>
#include <stdint.h>

#define PERIODS 64  // the filter's length, in outputs
#define CHUNK 512   // outputs that are made at a time
#define INLINE static inline __attribute__((always_inline))

#ifdef __AVX2__
#include <cpuid.h>

// The compiler makes a vector of these lanes one register of AVX-512, or two of AVX2.
#define LANES 16
#define PARTS 4  // vectors of sums that are made together
typedef uint32_t totals __attribute__((vector_size(4 * LANES), aligned(2), may_alias));
typedef int16_t factors __attribute__((vector_size(4 * LANES), aligned(2), may_alias));
typedef int32_t products __attribute__((vector_size(8 * LANES)));

// Adds the products of each pair of samples with two taps to its sum, in what becomes one multiplication.
INLINE void add_products(totals *sums, const int16_t *pairs, const int16_t *two_taps) {
    uint32_t packed;
    __builtin_memcpy(&packed, two_taps, sizeof packed);
    factors samples = *(const factors *)pairs, taps = (factors)((totals){0} + packed);
    products all = __builtin_convertvector(samples, products) * __builtin_convertvector(taps, products);
    totals even = (totals)__builtin_shufflevector(all, all, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    totals odd = (totals)__builtin_shufflevector(all, all, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
    *sums += even + odd;
}
#endif

// Adds to each sum the products of the PERIODS pairs from its own place on with the pairs of taps. Sums wrap.
INLINE void convolve_pairs(const int16_t *pairs, const int16_t *taps_q15, uint32_t *sums, size_t count) {
#ifdef __AVX2__
    for (size_t n = 0; n < count; n += PARTS * LANES) {
        totals *stored = (totals *)(sums + n), sum[PARTS];
        for (int part = 0; part < PARTS; part++) sum[part] = stored[part];
        for (int first = 0; first < LANES; first++) {
            // Taps that are LANES apart meet the same vectors, so each is loaded once.
#pragma unroll
            for (int tap = 0; tap < PERIODS; tap += LANES) {
#pragma unroll
                for (int part = 0; part < PARTS; part++)
                    add_products(&sum[part], pairs + 2 * (n + first + tap + part * LANES),
                                 taps_q15 + 2 * (first + tap));
            }
        }
        for (int part = 0; part < PARTS; part++) stored[part] = sum[part];
    }
#else
    for (size_t n = 0; n < count; n++) {
        uint32_t sum = 0;
#pragma clang loop unroll(disable) vectorize_width(16)
        for (int i = 0; i < 2 * PERIODS; i++) sum += (uint32_t)(pairs[2 * n + i] * taps_q15[i]);
        sums[n] += sum;
    }
#endif
}

INLINE void decimate_by(const int16_t *samples, size_t count, size_t factor, const int16_t *taps_q15,
                        int16_t centre_q15, int16_t *output) {
    int16_t pairs[2 * (CHUNK + PERIODS)] = {0};
    uint32_t sums[CHUNK] = {0};
    for (size_t done = 0; done < count; done += CHUNK, samples += factor * CHUNK) {
        size_t made = count - done < CHUNK ? count - done : CHUNK;
        for (size_t n = 0; n < made; n++)
            sums[n] = (uint32_t)(samples[factor * (n + PERIODS / 2)] * centre_q15 + 16384);
        for (size_t phase = 1; phase < factor; phase += 2) {
            for (size_t n = 0; n < made + PERIODS - 1; n++) {
                pairs[2 * n] = samples[factor * n + phase];
                pairs[2 * n + 1] = samples[factor * n + phase + 1];
            }
            convolve_pairs(pairs, taps_q15 + (phase - 1) * PERIODS, sums, made);
        }
        for (size_t n = 0; n < made; n++) {
            int32_t value = (int32_t)sums[n] >> 15;
            output[done + n] = (int16_t)(value > INT16_MAX ? INT16_MAX : value < INT16_MIN ? INT16_MIN : value);
        }
    }
}

// Makes `count` outputs from factor * (count + PERIODS) samples, for a factor of 2, 3 or 4.
// Every factor'th tap is zero, but for the centre's. `taps_q15` holds the others as [factor / 2][PERIODS][2], so
// that the taps of two neighbouring phases lie side by side.
INLINE void decimate(const int16_t *samples, size_t count, int factor, const int16_t *taps_q15, int centre_q15,
                     int16_t *output) {
    if (factor == 2) decimate_by(samples, count, 2, taps_q15, (int16_t)centre_q15, output);
    else if (factor == 3) decimate_by(samples, count, 3, taps_q15, (int16_t)centre_q15, output);
    else decimate_by(samples, count, 4, taps_q15, (int16_t)centre_q15, output);
}

void pondear_decimate(const int16_t *samples, size_t count, int factor, const int16_t *taps_q15, int centre_q15,
                      int16_t *output) {
    decimate(samples, count, factor, taps_q15, centre_q15, output);
}

#ifdef __AVX2__
// The same in half the time, for a processor that pondear_has_avx512.
__attribute__((target("avx512bw,avx512vbmi"))) void pondear_decimate_avx512(const int16_t *samples, size_t count,
                                                                            int factor, const int16_t *taps_q15,
                                                                            int centre_q15, int16_t *output) {
    decimate(samples, count, factor, taps_q15, centre_q15, output);
}

// Asking for VBMI leaves out the first processors with AVX-512, which slow their clock to run it.
int pondear_has_avx512(void) {
    unsigned a, b, c, d, saved;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & 0xE0) != 0xE0) return 0;  // the operating system does not save the widest registers
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX512BW) && (c & bit_AVX512VBMI);
}
#endif
