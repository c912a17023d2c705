# SPDX-License-Identifier: MIT
"""The ways in which Rubato reaches users: Debian packages, a release tarball and a clone."""
import re

import pytest

from harness import ROOT, kernel
from harness.daemon import marks
from harness.process import install_packages, run

pytestmark = [pytest.mark.slow, pytest.mark.stock_kernel, pytest.mark.host_compiler,
              pytest.mark.machine(kernel="6.1")]

# The guest's systemd does not look in /etc, where a package enables its units; systemctl does.
DPKG = "SYSTEMCTL_INSTALL_CLIENT_SIDE=1 dpkg 2> >(grep -v 'files list file' >&2)"
PLUGINS = ["cache", "detector", "profiler", "tuner"]
READER = """#include <rubato/rubato.h>
int main(int argc, char **argv)
{
    struct rubato_trace *trace;
    char cause[99];
    return rubato_trace_open((const char **)argv + 1, 1, &trace, cause, sizeof(cause)) ||
           !rubato_trace_events(trace, -1);
}"""
DRIVER = """#include <linux/module.h>
#include <rubato.h>
static int start(void)
{
    rubato_printk("started in %d\\n", 3);
    return 0;
}
module_init(start);
MODULE_LICENSE("GPL");"""


@pytest.fixture(scope="module")
def debs(tmp_path_factory, guests):
    guests.stop()  # so that others may run one meanwhile
    install_packages("packaging")
    folder = tmp_path_factory.mktemp("debs")
    run(ROOT / "contrib/build-debs", folder)
    return folder


@pytest.fixture(scope="module")
def dkms_module(debs):
    """Built by DKMS from the package, but in folders of our own: a guest would take too long."""
    source, = debs.glob("rubato-dkms_*.deb")
    linux = kernel.get("6.1")
    run("dpkg-deb", "-x", source, debs / "unpacked")
    (debs / "dkms").mkdir()
    # With no program to sign it, DKMS leaves no new key on this machine.
    run("env", "sign_file=none", "dkms", "build", f"rubato/{source.name.split('_')[1]}",
        "-k", linux.release, "--kernelsourcedir", linux.headers,
        "--sourcetree", debs / "unpacked/usr/src", "--dkmstree", debs / "dkms")
    return next(debs.glob("dkms/rubato/*/*/*/module/rubato.ko"))


@pytest.fixture(scope="module")
def staged(tmp_path_factory, guests):
    """clone/ and tarball/: built and installed outside the checkout, from what is committed."""
    guests.stop()
    folder = tmp_path_factory.mktemp("staged")
    run("bash", "-ec", f"""
        install_as() {{
            meson setup build source -Dkernel_dir={kernel.get("6.1").headers}
            DESTDIR=$PWD/$1 meson install -C build
        }}
        git clone -q file://{ROOT} source; install_as clone
        meson dist -C build --no-tests; rm -r source; mkdir source
        tar -C source --strip-components=1 -xf build/meson-dist/*.xz; rm -r build
        install_as tarball; rm -r source build""", cwd=folder)
    return folder


def test_lintian_has_no_complaint(debs):
    run("lintian", "--allow-root", "--fail-on", "error,warning", *debs.glob("*.deb"))


def test_the_command_only_recommends_dkms_and_needs_no_other_package_of_ours(debs):
    package, = debs.glob("rubato_*.deb")
    assert "rubato-dkms" in run("dpkg-deb", "-f", package, "Recommends").stdout
    needs = run("dpkg-deb", "-f", package, "Depends", "Pre-Depends").stdout
    assert not re.search("rubato|dkms|linux-headers|gcc(?!-s)", needs)


@pytest.mark.machine(kernel="6.1", append="lockdown=integrity")
def test_one_package_traces_where_no_module_may_load(debs, guest, host, rubato):
    host.run(f"dpkg-deb -x {debs}/rubato_*.deb package")
    result = guest.run("package/usr/bin/rubato record -o trace -- /bin/true; lsmod")
    assert "ftrace" in result.stderr and "rubato" not in result.stdout
    execs = rubato.events("trace", "-e", "sched_process_exec")
    assert "/bin/true" in [event["fields"]["filename"] for event in execs]
    rubato("report", "trace")


def test_a_driver_builds_against_the_packages(debs, dkms_module, tmp_path):
    run("dpkg-deb", "-x", *debs.glob("librubato-dev_*.deb"), tmp_path / "dev")
    (tmp_path / "driver.c").write_text(DRIVER)
    (tmp_path / "Kbuild").write_text(f"""obj-m := driver.o
ccflags-y := -I{tmp_path}/dev/usr/include/rubato/kernel
KBUILD_EXTRA_SYMBOLS := {dkms_module.parent}/Module.symvers""")
    run("make", "-C", kernel.get("6.1").headers, f"M={tmp_path}", "CONFIG_DEBUG_INFO_BTF_MODULES=")
    assert run("modinfo", "-F", "depends", tmp_path / "driver.ko").stdout == "rubato\n"


@pytest.mark.machine(kernel="6.1", systemd=True)
def test_install_upgrade_and_purge(debs, dkms_module, guest, host, rubato):
    host.run(f"""
        cp {debs}/*.deb {dkms_module} /var/lib/dpkg/status .; rm *-dbgsym_*
        dpkg-deb -R rubato_*.deb newer; sed -i 's/^Version: .*/&+1/' newer/DEBIAN/control
        dpkg-deb -Znone -b newer newer.upgrade""")
    guest.run(f"""
        until [[ -S /run/systemd/private ]]; do sleep 0.2; done
        mkdir -p /var/lib/dpkg/{{info,updates,triggers}} /var/lib/dkms /var/cache/debconf
        cp status /var/lib/dpkg
        rm -f /usr/sbin/policy-rc.d  # the guest's copy of a container host's, which starts nothing
        # Where it sees headers, DKMS would compile.
        headers=/lib/modules/$(uname -r)/build; [[ ! -d $headers ]] || mount -t tmpfs none $headers
        cp newer/lib/systemd/system/* /run/systemd/system
        {DPKG} -i *.deb
        dkms status | grep ^rubato; getent group tracing; insmod rubato.ko
        /usr/bin/rubato start log -e sched_process_fork -o {guest.dir}/log
        systemctl show rubatod --value -p MainPID >before""", timeout=600)
    marker = guest.start("for ((n = 0; ; n++)); do /usr/bin/rubato mark $n; "
                         "[[ ! -e /tmp/enough ]] || exec echo $n; sleep 0.2; done")
    guest.run(f"""
        {DPKG} -i newer.upgrade
        systemctl show rubatod --value -p MainPID >after; touch /tmp/enough""", timeout=600)
    last = int(marker.wait().stdout)
    guest.run(f"""
        /usr/bin/rubato stop log
        env -u RUBATO_PLUGIN_PATH /usr/bin/rubato plugin list >plugins
        test -f /usr/include/rubato/plugin.h
        {DPKG} -P rubato rubato-dkms librubato{{1,-log1,-dev}}
        for path in /{{etc,var/lib,usr/bin,var/lib/dkms}}/rubato; do [[ ! -e $path ]]; done
        rmmod rubato""", timeout=600)
    assert re.findall(r"^\w+", (guest.dir / "plugins").read_text(), re.MULTILINE) == PLUGINS
    assert (guest.dir / "before").read_text() != (guest.dir / "after").read_text()
    assert marks(rubato, "log") == [str(number) for number in range(last + 1)]
    assert rubato.info("log")["lost"] == 0


@pytest.mark.parametrize("origin", ["tarball", "clone"])
def test_an_installed_copy_traces_and_its_libraries_link(staged, origin, guest, host):
    host.run(f"cp -r {staged / origin} staged")
    guest.run("""
        insmod staged/lib/modules/*/extra/rubato.ko
        staged/usr/local/bin/rubato record -o trace -- true""")
    (host.dir / "reader.c").write_text(READER)
    assert host.run(f"""
        export PKG_CONFIG_SYSROOT_DIR=$PWD/staged
        export PKG_CONFIG_LIBDIR=$(dirname $(find $PWD/staged -name rubato.pc))
        export LD_LIBRARY_PATH=$PKG_CONFIG_LIBDIR/..
        gcc reader.c -o reader $(pkg-config --cflags --libs rubato); ./reader trace
        gcc {ROOT}/contrib/logging/example.c -o logs $(pkg-config --cflags --libs rubato-log)
        gcc -shared -fPIC {ROOT}/contrib/plugins/tuner.c -o mine.so $(pkg-config --cflags rubato)
        staged/usr/local/bin/rubato analyse trace --plugin ./mine.so,floor=1GHz >&2
        ./logs trace; staged/usr/local/bin/rubato print example.log --format message
        """).stdout.startswith("looking at 1 files\ntrace has ")
