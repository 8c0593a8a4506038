// Written by tools/fit/fit.py. Polynomials start with their constant term.
#pragma once

#include <array>
#include <cstdint>

namespace kiln::ir::math {

// e^r, on [-0.3467, 0.3467].
/// Weighted error: 37 ULP.
inline constexpr std::array<double, 5> kExpFast = {0x1p+0, 0x1.fffc44p-1, 0x1.00055ep-1,
                                                   0x1.57b72ap-3, 0x1.534baap-5};
/// Weighted error: 1.1 ULP.
inline constexpr std::array<double, 6> kExpF32 = {0x1p+0,        0x1.ffffeep-1, 0x1.fffdc2p-2,
                                                  0x1.555d3cp-3, 0x1.573b9ap-5, 0x1.0ec002p-7};
/// Weighted error: 0.037 ULP.
inline constexpr std::array<double, 7> kExpUnfused = {
    0x1p+0, 0x1p+0, 0x1.fffffap-2, 0x1.555492p-3, 0x1.555a02p-5, 0x1.123998p-7, 0x1.69787cp-10};
/// Weighted error: 0.025 ULP.
inline constexpr std::array<double, 12> kExpF64 = {0x1p+0,
                                                   0x1p+0,
                                                   0x1.0000000000007p-1,
                                                   0x1.55555555554d2p-3,
                                                   0x1.55555555512f5p-5,
                                                   0x1.1111111130b04p-7,
                                                   0x1.6c16c1826302ap-10,
                                                   0x1.a01a00fe0ab4p-13,
                                                   0x1.a0199e0153cf8p-16,
                                                   0x1.71df81011bd6ap-19,
                                                   0x1.28aa569e4fa45p-22,
                                                   0x1.acf797ca69e6cp-26};

// 2^r, on [-0.5, 0.5].
/// Weighted error: 36 ULP.
inline constexpr std::array<double, 5> kExp2Fast = {0x1p+0, 0x1.62e19ap-1, 0x1.ec062cp-3,
                                                    0x1.c9dc64p-5, 0x1.39498ap-7};
/// Weighted error: 0.035 ULP.
inline constexpr std::array<double, 7> kExp2F32 = {0x1p+0,        0x1.62e43p-1,  0x1.ebfbdap-3,
                                                   0x1.c6af7ap-5, 0x1.3b2f1ap-7, 0x1.5f095ap-10,
                                                   0x1.40b24ap-13};
/// Weighted error: 0.027 ULP.
inline constexpr std::array<double, 12> kExp2F64 = {0x1p+0,
                                                    0x1.62e42fefa39fp-1,
                                                    0x1.ebfbdff82c59dp-3,
                                                    0x1.c6b08d7049d83p-5,
                                                    0x1.3b2ab6fba12ffp-7,
                                                    0x1.5d87fe7922b77p-10,
                                                    0x1.4309130b8e3bbp-13,
                                                    0x1.ffcbfa6293848p-17,
                                                    0x1.62bfcf364aaf1p-20,
                                                    0x1.b528b5e42e6a5p-24,
                                                    0x1.e60f32095d085p-28,
                                                    0x1.e4b80cacf2178p-32};

// (e^r - 1 - r) / r^2, on [-0.3467, 0.3467].
/// Weighted error: 7.6 ULP.
inline constexpr std::array<double, 4> kExpm1Fast = {0x1.fffe6ep-2, 0x1.55562cp-3, 0x1.570592p-5,
                                                     0x1.113c12p-7};
/// Weighted error: 0.23 ULP.
inline constexpr std::array<double, 5> kExpm1F32 = {0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f2p-5,
                                                    0x1.122546p-7, 0x1.6b9c74p-10};
/// Weighted error: 0.0025 ULP.
inline constexpr std::array<double, 11> kExpm1F64 = {0x1p-1,
                                                     0x1.5555555555559p-3,
                                                     0x1.5555555555558p-5,
                                                     0x1.111111110f6fcp-7,
                                                     0x1.6c16c16c16e98p-10,
                                                     0x1.a01a01afa5417p-13,
                                                     0x1.a01a019c84279p-16,
                                                     0x1.71ddf91cbe85ap-19,
                                                     0x1.27e4fc12159ebp-22,
                                                     0x1.af5d3e486a2d2p-26,
                                                     0x1.1f3479faeebfep-29};

// r coth(r), in r^2, on [0, 0.03005].
/// Weighted error: 58 ULP.
inline constexpr std::array<double, 2> kCothFast = {0x1p+0, 0x1.54c4bp-2};
/// Weighted error: 0.037 ULP.
inline constexpr std::array<double, 3> kCothF32 = {0x1p+0, 0x1.55551ep-2, -0x1.6aa37ap-6};
/// Weighted error: 0.0077 ULP.
inline constexpr std::array<double, 6> kCothF64 = {0x1p+0,
                                                   0x1.555555555553ep-2,
                                                   -0x1.6c16c16bebbd8p-6,
                                                   0x1.1566aaf205b38p-9,
                                                   -0x1.bbd41b72f2f5ap-13,
                                                   0x1.63762a0580aebp-16};

// r coth(r / 2), in r^2, on [0, 0.1202].
/// Weighted error: 15 ULP.
inline constexpr std::array<double, 2> kHalfCothFast = {0x1p+1, 0x1.54bd98p-3};
/// Weighted error: 0.0088 ULP.
inline constexpr std::array<double, 3> kHalfCothF32 = {0x1p+1, 0x1.555514p-3, -0x1.6a8beep-9};
/// Weighted error: 0.0016 ULP.
inline constexpr std::array<double, 6> kHalfCothF64 = {0x1p+1,
                                                       0x1.555555555552dp-3,
                                                       -0x1.6c16c16bd9dd2p-9,
                                                       0x1.1566aac018dfcp-14,
                                                       -0x1.bbd3a99e24ab1p-20,
                                                       0x1.634878a817c2ep-25};

// (log(1 + f) - f) / f^2, on [-0.2929, 0.4142].
/// Weighted error: 1.4e+02 ULP.
inline constexpr std::array<double, 5> kLogFast = {-0x1.ffea5ap-2, 0x1.54b9e2p-2, -0x1.03f8fap-2,
                                                   0x1.c11618p-3, -0x1.2324dcp-3};

// (log(1 + f) - f) / f^2, on [-0.25, 0.5].
/// Weighted error: 22 ULP.
inline constexpr std::array<double, 6> kMantissaLogFast = {
    -0x1.fffd28p-2, 0x1.552f14p-2, -0x1.009b6p-2, 0x1.a66d2cp-3, -0x1.5758ecp-3, 0x1.54fabep-4};
/// Weighted error: 0.083 ULP.
inline constexpr std::array<double, 9> kMantissaLogF32 = {
    -0x1p-1,       0x1.5555a4p-2,  -0x1.00004ap-2, 0x1.99699ep-3, -0x1.54ed96p-3,
    0x1.28807ap-3, -0x1.0d98f2p-3, 0x1.acf4bep-4,  -0x1.71e366p-5};

// 2 (atanh(s) - s) / s^3, in s^2, on [0, 0.02944].
/// Weighted error: 0.014 ULP.
inline constexpr std::array<double, 3> kAtanhF32 = {0x1.55557ap-1, 0x1.995ed6p-2, 0x1.31e08p-2};
/// Weighted error: 0.011 ULP.
inline constexpr std::array<double, 7> kAtanhF64 = {
    0x1.5555555555592p-1, 0x1.999999997ff1ap-2, 0x1.24924941e13eap-2, 0x1.c71c521469286p-3,
    0x1.74663ce796492p-3, 0x1.39a1e970df8f3p-3, 0x1.2f03b31c81615p-3};

// 2 (atanh(s) - s) / s^3, in s^2, on [0, 0.1111].
/// Weighted error: 1.5e+02 ULP.
inline constexpr std::array<double, 2> kWideAtanhFast = {0x1.546f34p-1, 0x1.cbe41ep-2};
/// Weighted error: 0.077 ULP.
inline constexpr std::array<double, 4> kWideAtanhF32 = {0x1.5555p-1, 0x1.99d29ep-2, 0x1.1eb3a2p-2,
                                                        0x1.1f0578p-2};
/// Weighted error: 0.012 ULP.
inline constexpr std::array<double, 10> kWideAtanhF64 = {
    0x1.5555555555535p-1, 0x1.99999999a0787p-2, 0x1.2492492089ffdp-2, 0x1.c71c741db341ep-3,
    0x1.745cb3d3f37d1p-3, 0x1.3b1ddef5def33p-3, 0x1.10679a35ac1cap-3, 0x1.efdab4ab690f1p-4,
    0x1.55a7a7367b8f2p-4, 0x1.5c808a91e5333p-3};

// (2 atanh(s / 2) - s - s^3 / 12) / s^5, in s^2, on [0, 0.1177].
/// Weighted error: 0.00014 ULP.
inline constexpr std::array<double, 3> kPowerLogF32 = {0x1.999ap-7, 0x1.24527cp-9, 0x1.dfa254p-12};
/// Weighted error: 0.0001 ULP.
inline constexpr std::array<double, 7> kPowerLogF64 = {
    0x1.9999999999b3p-7,   0x1.2492492457d6ep-9,  0x1.c71c722d64867p-12, 0x1.745ce9e40b2fap-14,
    0x1.3b1eebea6ffccp-16, 0x1.0f7fec92666ccp-18, 0x1.0e42912a6d69cp-20};

// (sin(r) - r) / r^3, in r^2, on [0, 2.477].
/// Weighted error: 0.11 ULP.
inline constexpr std::array<double, 4> kSinF32 = {-0x1.55554cp-3, 0x1.110ed8p-7, -0x1.9f7054p-13,
                                                  0x1.5dbddp-19};
/// Weighted error: 1.4 ULP.
inline constexpr std::array<double, 7> kSinF64 = {
    -0x1.55555555554a3p-3,  0x1.111111110a2a6p-7,  -0x1.a01a019a461f3p-13, 0x1.71de37fc8bf55p-19,
    -0x1.ae6352615eafap-26, 0x1.60e6392e247aep-33, -0x1.9f0487ecf6475p-41};

// (arcsin(r) - r) / r^3, in r^2, on [0, 0.25].
/// Weighted error: 29 ULP.
inline constexpr std::array<double, 3> kArcsinFast = {0x1.559be6p-3, 0x1.268068p-4, 0x1.069564p-4};
/// Weighted error: 0.081 ULP.
inline constexpr std::array<double, 5> kArcsinF32 = {0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bb8p-5,
                                                     0x1.8c3e46p-6, 0x1.595c76p-5};
/// Weighted error: 0.13 ULP.
inline constexpr std::array<double, 12> kArcsinF64 = {
    0x1.555555555539p-3,  0x1.333333336e82dp-4, 0x1.6db6db42785e6p-5,  0x1.f1c72c39c539cp-6,
    0x1.6e89f42a3e7a6p-6, 0x1.1c6be312f55a2p-6, 0x1.c6fda358e5d5cp-7,  0x1.8ec3cfd6f2d75p-7,
    0x1.abc7e009dd3b8p-8, 0x1.3ff9fed76bf5bp-6, -0x1.09dbd1aaa3e3ep-6, 0x1.05707ba32756bp-5};

// (arctan(r) - r) / r^3, in r^2, on [0, 1].
/// Weighted error: 12 ULP.
inline constexpr std::array<double, 6> kArctanFast = {
    -0x1.5548a4p-2, 0x1.97821ep-3, -0x1.156458p-3, 0x1.5b8128p-4, -0x1.359f2ep-5, 0x1.099dbep-7};
/// Weighted error: 0.28 ULP.
inline constexpr std::array<double, 8> kArctanF32 = {-0x1.5554dcp-2, 0x1.9978ecp-3,  -0x1.230a94p-3,
                                                     0x1.b4debp-4,   -0x1.3550dap-4, 0x1.61eebp-5,
                                                     -0x1.0c17d4p-6, 0x1.7ea694p-9};
/// Weighted error: 0.042 ULP.
inline constexpr std::array<double, 20> kArctanF64 = {
    -0x1.5555555555526p-2, 0x1.99999999955b1p-3,  -0x1.249249237f4aep-3,  0x1.c71c717fcc904p-4,
    -0x1.745d11ae45a81p-4, 0x1.3b1366983c034p-4,  -0x1.110e5118f2e31p-4,  0x1.e1bba5d7b9718p-5,
    -0x1.ae5e7076184e4p-5, 0x1.82dad0b1713c5p-5,  -0x1.59a3ef0406b5fp-5,  0x1.2c2e3f7b7a328p-5,
    -0x1.e9f9baae1b538p-6, 0x1.683c6e8663631p-6,  -0x1.c78f34511146ep-7,  0x1.d7b8666cffac9p-8,
    -0x1.7a38e9816f898p-9, 0x1.b3f9ed1554d3cp-11, -0x1.3f35a23c19e52p-13, 0x1.bbecad7913b18p-17};

// r cot(r), in r^2, on [0, 0.6218].
/// Weighted error: 0.1 ULP.
inline constexpr std::array<double, 5> kCotF32 = {0x1p+0, -0x1.555542p-2, -0x1.6c28dap-6,
                                                  -0x1.12c37ap-9, -0x1.04406ep-12};
/// Weighted error: 0.058 ULP.
inline constexpr std::array<double, 10> kCotF64 = {0x1p+0,
                                                   -0x1.555555555556cp-2,
                                                   -0x1.6c16c16c11279p-6,
                                                   -0x1.1566abc3e1479p-9,
                                                   -0x1.bbd776a7f1d5ap-13,
                                                   -0x1.66a96d9eb739cp-16,
                                                   -0x1.227265a14eee9p-19,
                                                   -0x1.d8cd83bf668c2p-23,
                                                   -0x1.68f39f7a2ffe1p-26,
                                                   -0x1.ab581733ef0c6p-29};

// 8 (1 - erfc(a)^(1/8)) / a - 1, on [0, 4].
/// Weighted error: 1.7e+02 ULP.
inline constexpr std::array<double, 6> kErfFast = {0x1.06f19cp-3,  0x1.1cf0dap-1, 0x1.4bcac4p-6,
                                                   -0x1.f3bac6p-5, 0x1.c0fa6ap-8, 0x1.47e796p-12};

// 8 (1 - erfc(a)^(1/8)) / a - 1, on [0, 4].
/// Weighted error: 0.25 ULP.
inline constexpr std::array<double, 8> kErfF32 = {0x1.06eba6p-3,   0x1.1d34cep-1,  0x1.11b986p-6,
                                                  -0x1.afad28p-5,  -0x1.8f175p-10, 0x1.0e6d02p-8,
                                                  -0x1.795cd4p-11, 0x1.4c83dep-15};

// 8 (1 - erfc(a)^(1/8)) / a - 1, on [0, 6].
/// Weighted error: 0.79 ULP.
inline constexpr std::array<double, 24> kErfF64 = {
    0x1.06eba8214db65p-3,   0x1.1d34a601090b4p-1,   0x1.11f29c676328fp-6,   -0x1.b028f56696208p-5,
    -0x1.6bfcb397f6e3ep-10, 0x1.01c645784e0a1p-8,   -0x1.10364500996f1p-11, -0x1.e25ce6117752p-14,
    0x1.5a4ee63dba49bp-14,  -0x1.a40711bd2a261p-16, -0x1.6684e6890268cp-23, 0x1.17df89bfa3561p-18,
    -0x1.210a150e2ee9fp-19, 0x1.23ee3be2e2bfap-21,  -0x1.d4771752ad919p-27, -0x1.b6a7756aa9a2ap-25,
    0x1.b0480340d9ca4p-26,  -0x1.f4b85f35dcd88p-28, 0x1.96a7498fb1fbcp-30,  -0x1.def61a736536p-33,
    0x1.93f8665a476f3p-36,  -0x1.d0b91656058dbp-40, 0x1.474d0ee8d24eap-44,  -0x1.aa47ba1294f62p-50};

// (Gelu gate at -a)^(1/4), on [0, 4.25].
/// Weighted error: 77 ULP.
inline constexpr std::array<double, 7> kGeluFast = {0x1.ae8a3ap-1, -0x1.57b2e8p-3, -0x1.961a1ap-5,
                                                    0x1.8ee0dap-9, 0x1.769606p-8,  -0x1.3dc56ap-10,
                                                    0x1.1f8c88p-14};

// (Gelu gate at -a)^(1/4), on [0, 5.25].
/// Weighted error: 0.93 ULP.
inline constexpr std::array<double, 9> kGeluF32 = {
    0x1.ae89fap-1,   -0x1.5784f6p-3,  -0x1.9b374ap-5, 0x1.30a12ep-8,  0x1.f1c1bcp-9,
    -0x1.336da8p-15, -0x1.41bbe6p-12, 0x1.e8f11ep-15, -0x1.c6dcf4p-19};

// (GeluTanh gate at -a)^(1/4), on [0, 4.25].
/// Weighted error: 37 ULP.
inline constexpr std::array<double, 7> kGeluTanhFast = {
    0x1.ae8a18p-1, -0x1.579ed2p-3,  -0x1.97cad4p-5, 0x1.cb96fep-9,
    0x1.7532dep-8, -0x1.64398ap-10, 0x1.9a5b26p-14};

// (GeluTanh gate at -a)^(1/4), on [0, 4.875].
/// Weighted error: 2.1 ULP.
inline constexpr std::array<double, 10> kGeluTanhF32 = {
    0x1.ae89f8p-1,  -0x1.578316p-3,  -0x1.9b9152p-5, 0x1.471632p-8,   0x1.bd1ea4p-9,
    0x1.23bac2p-11, -0x1.a29944p-11, 0x1.e875eap-13, -0x1.039e32p-15, 0x1.b0a194p-20};

// ((1 + 2a) e^(a^2) erfc(a) - 1) / t, in t - 1/2, where t = a / (a + 2), on [-0.5, 0.3367].
/// Weighted error: 19 ULP.
inline constexpr std::array<double, 7> kErfcFast = {0x1.1ba05ep-1,  -0x1.7aa132p+0, 0x1.a12b92p+0,
                                                    -0x1.4328eep-1, -0x1.da3f52p-2, 0x1.765dbp-2,
                                                    0x1.ec4cb8p-3};
/// Weighted error: 0.29 ULP.
inline constexpr std::array<double, 10> kErfcF32 = {
    0x1.1ba03ap-1, -0x1.7a9db6p+0, 0x1.a132c2p+0,  -0x1.44e25cp-1, -0x1.dc6408p-2,
    0x1.aaa254p-2, 0x1.13e0a6p-2,  -0x1.d06b3cp-3, -0x1.77e2fp-3,  0x1.c0fe76p-5};

// ((1 + 2a) e^(a^2) erfc(a) - 1) / t, in t - 1/2, where t = a / (a + 4), on [-0.5, 0.373].
/// Weighted error: 0.11 ULP.
inline constexpr std::array<double, 22> kErfcF64 = {
    0x1.dd2c8b74febf6p-2,  -0x1.7d8f1c4524746p+0, 0x1.8d4ecb405c612p+1,  -0x1.47938f4c72ec8p+2,
    0x1.c0398cb6f1278p+2,  -0x1.00428c8ff398fp+3, 0x1.e1a9564339ceep+2,  -0x1.625ed093414c8p+2,
    0x1.63f2604150a32p+1,  -0x1.a2bee9e6b076ep-2, -0x1.77d651fbaaef9p-1, 0x1.4dce19f317211p-1,
    -0x1.1ed66e05fb871p-4, -0x1.09fe7a412982ap-2, 0x1.36b2c6731a106p-3,  0x1.23fa443d7ca38p-4,
    -0x1.a64857f46c6f9p-4, -0x1.9e3a7b46c5445p-7, 0x1.dd98bb34a0fdep-5,  0x1.13272ad73e588p-8,
    -0x1.97a93a6a092abp-6, -0x1.efef95d4507c6p-8};

// cbrt(t), roughly, on [0.35, 2.83].
/// Weighted error: 3.2e+04 ULP.
inline constexpr std::array<double, 5> kCbrtFast = {0x1.c5645cp-2, 0x1.cd63bep-1, -0x1.e869d4p-2,
                                                    0x1.3cc5f8p-3, -0x1.43a1bep-6};

// erfinv(x) / x, in w - 3, where w = -log(1 - x^2), on [-3, 3.25].
/// Weighted error: 8.1 ULP.
inline constexpr std::array<double, 8> kErfinvFast = {
    0x1.9fa07ap+0, 0x1.eedcdap-3,   -0x1.78292cp-8,  -0x1.b7b4ap-11,
    0x1.9b26dp-13, -0x1.8bd66ep-17, -0x1.09090ep-19, 0x1.5db0f2p-22};
/// Weighted error: 0.66 ULP.
inline constexpr std::array<double, 11> kErfinvF32 = {
    0x1.9fa074p+0,   0x1.eedbeep-3,   -0x1.7813aep-8,  -0x1.b66d62p-11,
    0x1.99b25p-13,   -0x1.a9a36p-17,  -0x1.ee4f2cp-20, 0x1.dcb60ep-22,
    -0x1.700a42p-27, -0x1.66704ap-28, 0x1.59ae66p-32};
/// Weighted error: 0.74 ULP.
inline constexpr std::array<double, 24> kErfinvF64 = {
    0x1.9fa072ed72dbcp+0,   0x1.eedbebdce73e8p-3,   -0x1.780def1d40254p-8,  -0x1.b6666b152cd91p-11,
    0x1.9912c04aca8ebp-13,  -0x1.aab13d1ae51b9p-17, -0x1.d539ca7d263c3p-20, 0x1.e32b0d104e7cbp-22,
    -0x1.96f80902bd97ep-26, -0x1.77b396acf3066p-28, 0x1.3154bf00569dbp-30,  -0x1.146e4ee0d857dp-35,
    -0x1.30cb6f957cf27p-36, 0x1.7be1f7f36ae4dp-39,  0x1.937b237f68401p-48,  -0x1.dd241467de3adp-45,
    0x1.ce3c24d279a2ep-48,  0x1.4121751cd87a8p-52,  -0x1.84bd5391609abp-53, 0x1.d0f59d088083ap-57,
    0x1.55723f46773c9p-59,  -0x1.c4403923b535ep-62, -0x1.2558f1eeeddf6p-66, 0x1.4056e6df63fbcp-68};

// erfinv(x) / x, in sqrt(w) - 3, where w = -log(1 - x^2), on [-0.5, 1].
/// Weighted error: 0.31 ULP.
inline constexpr std::array<double, 8> kErfinvTailF32 = {
    0x1.6a9efcp+1, 0x1.006dd2p+0,  0x1.357f44p-7,  -0x1.f5c06ep-8,
    0x1.75519ap-8, -0x1.c85d44p-9, 0x1.677c24p-10, -0x1.fed81ep-13};

// erfinv(x) / x, in sqrt(w) - 4, where w = -log(1 - x^2), on [-1.5, 2.01].
/// Weighted error: 0.59 ULP.
inline constexpr std::array<double, 28> kErfinvTailF64 = {
    0x1.eb7e0914cbf1ap+1,   0x1.026e265c38c4p+0,    0x1.4a42eb3daaaf5p-10,  -0x1.c79a1b11b1a83p-11,
    0x1.508bb6a7809c8p-12,  -0x1.ee5c5aefef365p-14, 0x1.d3090d6d34278p-15,  -0x1.110ad87fb078dp-15,
    0x1.3943f299c944cp-16,  -0x1.29f33e2f05751p-17, 0x1.94a690ed70383p-19,  -0x1.be7b7a0b2c892p-22,
    -0x1.2728e256d7275p-22, 0x1.00c37eac39469p-22,  -0x1.91cdc5b7e662ep-24, 0x1.007a4fb33380fp-26,
    0x1.76d2b8073fddbp-28,  -0x1.3f8b18dc69d57p-28, 0x1.a524cfb3df293p-30,  -0x1.6a8e8b9511c84p-33,
    -0x1.a26c742a52e7ep-34, 0x1.027a452587803p-34,  -0x1.09a6a49fed66fp-36, 0x1.6598948b232bcp-41,
    0x1.0af4ea27930ep-40,   -0x1.8fb842f3022a1p-42, 0x1.0da4d489d5d2cp-44,  -0x1.321f26ef72425p-48};

// lgamma(a) / ((a - 1) (a - 2)), in log(a) - 3/4, on [-1.45, 1.33].
/// Weighted error: 0.31 ULP.
inline constexpr std::array<double, 10> kLgammaF32 = {
    0x1.a55ae4p-2,   -0x1.939144p-3,  0x1.0178ep-5,   -0x1.5fc98ep-11, -0x1.7258f2p-14,
    -0x1.d0ee52p-15, -0x1.e54f5ap-18, 0x1.d1a97cp-18, 0x1.e278f8p-25,  -0x1.c5795p-22};
/// Weighted error: 0.54 ULP.
inline constexpr std::array<double, 22> kLgammaF64 = {
    0x1.a55ae37e48e55p-2,   -0x1.9391429d8f0c5p-3,  0x1.017934601141cp-5,   -0x1.5fd6877095f6bp-11,
    -0x1.74968e0e81b7cp-14, -0x1.cf7dbf039c05ep-15, -0x1.b81e25e61dc07p-18, 0x1.cd8116d904b67p-18,
    -0x1.61e256ab3e7fap-22, -0x1.e9811a60daf3p-22,  0x1.b54d1c968efdap-24,  0x1.0c77f3e6188b7p-26,
    -0x1.89d032dd00307p-27, 0x1.08f2f7390ff1dp-30,  0x1.e05fd258b2664p-31,  -0x1.1e638f466b4f8p-32,
    -0x1.6fdaf1f821a11p-35, 0x1.1c50599b8f7b8p-35,  0x1.fe1806cacb58bp-43,  -0x1.883f111f497bap-39,
    0x1.b1abb534e4b55p-44,  0x1.33f181fb30e25p-43};

// lgamma(1 + a) / a, on [0, 0.5].
/// Weighted error: 0.1 ULP.
inline constexpr std::array<double, 7> kSmallLgammaF32 = {
    -0x1.2788bep-1, 0x1.a516bp-1, -0x1.99c5fep-2, 0x1.106c8cp-2,
    -0x1.7b75aap-3, 0x1.b2f28p-4, -0x1.1056dcp-5};
/// Weighted error: 0.027 ULP.
inline constexpr std::array<double, 16> kSmallLgammaF64 = {
    -0x1.2788cfc6fb60fp-1, 0x1.a51a66252fe8p-1,  -0x1.9a4d55be48f95p-2, 0x1.1513229c0c82dp-2,
    -0x1.a8b9be2eb9a2ep-3, 0x1.5b40938a092f4p-3, -0x1.270117d8d459ep-3, 0x1.00f5c04635af2p-3,
    -0x1.c6f9a70a971c2p-4, 0x1.950d791ef0e86p-4, -0x1.62bae46237e94p-4, 0x1.243ff7e663099p-4,
    -0x1.a4e64b0a5702dp-5, 0x1.dd4ea24dde7cfp-6, -0x1.6d710d773a448p-7, 0x1.13ddbad958fb2p-9};

// a (lgamma(a) - (a - 1/2) log(a) + a - log(2 pi) / 2), in 1 / a^2, on [0, 0.01562].
/// Weighted error: 0.0032 ULP.
inline constexpr std::array<double, 2> kStirlingF32 = {0x1.555546p-4, -0x1.6a1b2cp-9};
/// Weighted error: 0.21 ULP.
inline constexpr std::array<double, 5> kStirlingF64 = {0x1.55555555550b7p-4, -0x1.6c16c13d79d2ep-9,
                                                       0x1.a018f9acb855p-11, -0x1.377a2e2b8aff5p-11,
                                                       0x1.91c9aefd05c0bp-11};

// sin(pi r) / (pi r), in r^2, on [0, 0.25].
/// Weighted error: 0.11 ULP.
inline constexpr std::array<double, 5> kSincF32 = {0x1p+0, -0x1.a51a5ap+0, 0x1.9f9938p-1,
                                                   -0x1.86072p-3, 0x1.94f3e2p-6};
/// Weighted error: 1.3 ULP.
inline constexpr std::array<double, 8> kSincF64 = {
    0x1.fffffffffffffp-1, -0x1.a51a6625306bp+0,  0x1.9f9cb402b067p-1,   -0x1.86a8e46c3715p-3,
    0x1.ac6802fda689p-6,  -0x1.3380ad1aea7dbp-9, 0x1.370fc748004afp-13, -0x1.c33fb7cb1184ap-18};

// Sums. A short piece has an exact product with a small integer.
inline constexpr std::array<double, 2> kLn2F32 = {0x1.62e4p-1, 0x1.7f7d1cp-20};
inline constexpr std::array<double, 2> kLn2F64 = {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43};
inline constexpr std::array<double, 3> kPiF32 = {0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49};
inline constexpr std::array<double, 3> kPiF64 = {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53,
                                                 -0x1.f1976b7ed8fbcp-109};
inline constexpr std::array<double, 4> kShortPiF32 = {0x1.922p+1, -0x1.2aep-17, -0x1.deap-30,
                                                      0x1.184698p-43};
inline constexpr std::array<double, 4> kShortPiF64 = {0x1.921fb544p+1, 0x1.0b4611a6p-33,
                                                      0x1.3198a2ep-68, 0x1.b839a252049c1p-103};
inline constexpr std::array<double, 2> kLog2EF32 = {0x1.716p+0, -0x1.7135a8p-13};
inline constexpr std::array<double, 2> kLog2EF64 = {0x1.7154768p+0, -0x1.6a3e80f444178p-27};
inline constexpr std::array<double, 2> kLog10EF32 = {0x1.bccp-2, -0x1.09d5b2p-15};
inline constexpr std::array<double, 2> kLog10EF64 = {0x1.bcb7b18p-2, -0x1.6c8d78e6acaa4p-29};
inline constexpr std::array<double, 2> kTwelfthF32 = {0x1.555556p-4, -0x1.555556p-29};
inline constexpr std::array<double, 2> kTwelfthF64 = {0x1.5555555555555p-4, 0x1.5555555555555p-58};

// Products.
inline constexpr std::array<double, 2> kLn2FactorsF32 = {0x1.9608p+13, 0x1.bf8366p-15};
inline constexpr std::array<double, 2> kLn2FactorsF64 = {0x1.cfbp+12, 0x1.87de40bb506ddp-14};

/// Entry k is the 64 bits of 1 / pi whose last has the weight 2^(32 - 32 k).
inline constexpr std::array<std::uint64_t, 40> kInversePi = {
    0x0000000000000000, 0x0000000000000000, 0x00000000517cc1b7, 0x517cc1b727220a94,
    0x27220a94fe13abe8, 0xfe13abe8fa9a6ee0, 0xfa9a6ee06db14acc, 0x6db14acc9e21c820,
    0x9e21c820ff28b1d5, 0xff28b1d5ef5de2b0, 0xef5de2b0db92371d, 0xdb92371d2126e970,
    0x2126e97003249775, 0x0324977504e8c90e, 0x04e8c90e7f0ef58e, 0x7f0ef58e5894d39f,
    0x5894d39f74411afa, 0x74411afa975da242, 0x975da24274ce3813, 0x74ce38135a2fbf20,
    0x5a2fbf209cc8eb1c, 0x9cc8eb1cc1a99cfa, 0xc1a99cfa4e422fc5, 0x4e422fc5defc941d,
    0xdefc941d8ffc4bff, 0x8ffc4bffef02cc07, 0xef02cc07f79788c5, 0xf79788c5ad05368f,
    0xad05368fb69b3f67, 0xb69b3f6793e584db, 0x93e584dba7a31fb3, 0xa7a31fb34f2ff516,
    0x4f2ff516ba93dd63, 0xba93dd63f5f2f8bd, 0xf5f2f8bd9e839cfb, 0x9e839cfbc5294975,
    0xc529497535fdafd8, 0x35fdafd88fc6ae84, 0x8fc6ae842b019823, 0x2b0198237e3db5d5};

}  // namespace kiln::ir::math
