# SPDX-License-Identifier: MIT
"""Programs to probe."""

SHOP = r"""
#include <cstdio>
#include <cstdlib>
#include <string>
#define KEPT __attribute__((noipa))
volatile long sink;
namespace shop {
struct Cart {
    KEPT long add(int count) { return count + 100; }
    KEPT long add(const char *name, const std::string &) const { return *name; }
    KEPT Cart &operator+=(int) { return *this; }
    KEPT long operator()(int count) { return count; }
};
template <typename T> KEPT T twice(T value) { return value + value; }
KEPT long open() { return 1; }
}
namespace bank { KEPT long open() { return 2; } }
KEPT __attribute__((cold)) void rare() { sink++; }
extern "C" {
KEPT long parse(long n)
{
    if (n == 3)
        throw n;
    return n;
}
KEPT long sort_out(long n)
{
    switch (n) {
    case 0: return sink - sink;
    case 1: return parse(n) + 9;
    case 2: rare(); return 20;
    case 3: try { return parse(n) + 1; } catch (long) { return 30; }
    case 4: return parse(n - 1) + 1;
    case 5: sink = 5; return 50;
    default: return -1;
    }
}
KEPT long hand_on(long n) { return parse(n); }
KEPT long square(long n) { return n * n; }
KEPT long hand_on_quietly(long n) { return n == 3 ? parse(n) + 1 : square(n); }
KEPT void give_up() { throw 1; }
KEPT long legacy() asm("_ZN4shop4till5total17h0123456789abcdefE");
long legacy() { return 7; }
KEPT long recent() asm("_RNvNtCs1234_4shop4till6change");
long recent() { return 8; }
}
int compare(const void *, const void *) { throw 3L; }
int main()
{
    shop::Cart cart;
    int caught = 0, pair[2] = {};
    for (long n = 0; n < 7; n++) {
        try { sink = sort_out(n); } catch (long) { caught++; }
        try { sink = hand_on_quietly(n); } catch (long) { caught++; }
    }
    try { qsort_r(pair, 2, sizeof(int), (__compar_d_fn_t)(void *)compare, 0); }
    catch (long) { caught++; }
    cart += 1;
    sink = cart.add(5) + cart.add("a", "b") + cart(1) + shop::twice(1) + shop::twice(2L);
    sink = legacy() + recent();
    printf("caught %d\n", caught);
}
"""

MARKED = r"""
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>
#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short
SEMAPHORE shop_sale__done_semaphore, shop_idle_semaphore;
long total = -5000000000;
int main(int count, char **words)
{
    volatile short change = -7;
    char name[] = "apple";

    printf("%d", shop_sale__done_semaphore);
    fflush(stdout);
    getchar();
    if (shop_sale__done_semaphore)
        STAP_PROBE5(shop, sale__done, -count, name, change, total, 42);
    STAP_PROBE(shop, idle);
    STAP_PROBE(shop, idle);
    printf(" %d %d", shop_sale__done_semaphore, shop_idle_semaphore);
    return 0;
}
"""


def build(host, name, source, flags="-O2", compiler="cc"):
    suffix = "cc" if "++" in compiler else "c"
    (host.dir / f"{name}.{suffix}").write_text(source)
    host.run(f"{compiler} {name}.{suffix} -o {name} {flags}")
    return host.dir / name


def noted(host, operands, compiler="cc"):
    """A library with the USDT probe app:site, whose operands are just this text."""
    return build(host, "noted", rf"""
        long variable[4];
        void site(void) {{
            asm("1: nop; .pushsection .note.stapsdt, \"\", \"note\"; .balign 4;"
                ".long 8, 3f - 2f, 3; .asciz \"stapsdt\"; 2: .dc.a 1b, 0, 0;"
                ".asciz \"app\", \"site\", \"{operands}\"; 3: .balign 4; .popsection");
        }}""", "-shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro", compiler)
