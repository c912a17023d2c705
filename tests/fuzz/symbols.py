# SPDX-License-Identifier: MIT
NAMES = (b"_ZN4shop4CartIlE3addIJicEEEvDpOT_", b"_ZZN4shop3runEvENKUlPKcE_clES1_.cold",
         b"_ZN4shop13Cart$LT$T$GT$3add17h0123456789abcdefE", b"_RINvNtCs12_4shop4cart3addlRShEB4_",
         b"_Znwm@plt", b"_RINvNtCs12_0")


def seeds(host):
    for name in NAMES:
        yield (b"rubato-symbols 1\nkernel kernel\nsymbol c0 20 tick\nfile 1 /bin/app\n"
               b"identity 2 abcdef\nrange 20 10\nmapping 7 1 0 80 0\nmapping 7 9 40 10 0\n"
               b"unknown 7 3 60 10\n"
               b"symbol 0 10 %s\nincomplete\n" % name)
