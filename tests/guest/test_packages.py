# SPDX-License-Identifier: MIT
"""The ways in which Rubato reaches users: Debian packages, a release tarball and a clone."""
import pytest

from harness import ROOT, kernel
from harness.daemon import marks
from harness.process import install_packages, run

pytestmark = [pytest.mark.slow, pytest.mark.machine(kernel="6.1")]

READER = """#include <rubato/rubato.h>
int main(int argc, char **argv)
{
    struct rubato_trace *trace;
    char cause[99];
    return rubato_trace_open((const char **)argv + 1, 1, &trace, cause, sizeof(cause)) ||
           !rubato_trace_events(trace, -1);
}"""


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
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
    run("dkms", "build", f"rubato/{source.name.split('_')[1]}", "-k", linux.release,
        "--kernelsourcedir", linux.headers, "--sourcetree", debs / "unpacked/usr/src",
        "--dkmstree", debs / "dkms")
    return next(debs.glob("dkms/rubato/*/*/*/module/rubato.ko"))


@pytest.fixture(scope="module", params=["tarball", "clone"])
def staged(request, tmp_path_factory):
    """Built and installed outside the checkout, from what is committed."""
    folder = tmp_path_factory.mktemp(request.param)
    script = f"git clone -q file://{ROOT} source\n"
    if request.param == "tarball":
        script += """meson setup dist source; meson dist -C dist --no-tests; rm -r source
                     mkdir source; tar -C source --strip-components=1 -xf dist/meson-dist/*.xz\n"""
    run("bash", "-ec", script + f"""
        meson setup build source -Dkernel_dir={kernel.get("6.1").headers}
        DESTDIR=$PWD/staged meson install -C build; rm -r source build""", cwd=folder)
    return folder / "staged"


def test_lintian_has_no_complaint(debs):
    run("lintian", "--allow-root", "--fail-on", "error,warning", *debs.glob("*.deb"))


@pytest.mark.machine(kernel="6.1", systemd=True)
def test_install_upgrade_and_purge(debs, dkms_module, guest, host, rubato):
    host.run(f"""
        cp {debs}/*.deb {dkms_module} /var/lib/dpkg/status .; rm *-dbgsym_*
        dpkg-deb -R rubato_*.deb newer; sed -i 's/^Version: .*/&+1/' newer/DEBIAN/control
        dpkg-deb -Znone -b newer newer.upgrade""")
    guest.run(f"""
        until [[ -S /run/systemd/private ]]; do sleep 0.2; done
        mkdir -p /var/lib/dpkg/{{info,updates,triggers}} /var/lib/dkms; cp status /var/lib/dpkg
        ln -s /lib/systemd/system/rubatod.{{service,socket}} /run/systemd/system
        dpkg -i *.deb 2>&1 | grep -v 'files list file'
        dkms status | grep ^rubato; getent group tracing; insmod rubato.ko
        /usr/bin/rubato start log -e sched_process_fork -o {guest.dir}/log
        systemctl show rubatod --value -p MainPID >before""", timeout=600)
    marker = guest.start("for ((n = 0; ; n++)); do /usr/bin/rubato mark $n; "
                         "[[ ! -e /tmp/enough ]] || exec echo $n; sleep 0.2; done")
    guest.run("""
        dpkg -i newer.upgrade 2>&1 | grep -v 'files list file'
        systemctl show rubatod --value -p MainPID >after; touch /tmp/enough""", timeout=600)
    last = int(marker.wait().stdout)
    guest.run("""
        /usr/bin/rubato stop log
        dpkg -P rubato rubato-dkms librubato{1,-log1,-dev} 2>&1 | grep -v 'files list file'
        for path in /{etc,var/lib,usr/bin}/rubato /var/lib/dkms/rubato; do [[ ! -e $path ]]; done
        rmmod rubato""", timeout=600)
    assert (guest.dir / "before").read_text() != (guest.dir / "after").read_text()
    assert marks(rubato, "log") == [str(number) for number in range(last + 1)]
    assert rubato.info("log")["lost"] == 0


def test_an_installed_copy_traces_and_its_libraries_link(staged, guest, host):
    host.run(f"cp -r {staged} staged")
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
        ./logs trace; staged/usr/local/bin/rubato print example.log --format message""").stdout
