"""A XIAO in Renode, whose nRF52840 was modelled by others than us. One process serves every test."""

import os
import re
import subprocess

import numpy as np

from pondear.export.flash_records import XIAO
from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.records import END_ADDRESS, LOG_ADDRESS

from .log_node import current_uf2

# Renode lacks these, so they are plain memory. The flash is too, and starts erased. Its chip is always
# on USB power, so the battery is never read.
UNMODELLED = {"ficr": 0x1000_0000, "nvmc": 0x4001_E000, "erratum": 0x4007_A000}
NVMC_READY, P1_OUT = 0x4001_E400, 0x5000_0804


class Renode:
    def __init__(self, prefix, folder):
        self.folder, self.now_s = folder, 0.0
        chip = re.sub(
            r".*(ApplySVD|Tag <).*\n|sysbus:\s+init:", "", next(prefix.rglob("nrf52840.repl")).read_text()
        )
        for name, address in UNMODELLED.items():
            chip += f"\n{name}: Memory.ArrayMemory @ sysbus {address:#x}\n    size: 0x1000\n"
        (folder / "xiao.repl").write_text(chip)
        places = {"CONDA_PREFIX": prefix, "DOTNET_ROOT": prefix / "lib/dotnet", "XDG_CONFIG_HOME": folder}
        self.process = subprocess.Popen(
            [prefix / "bin/renode", "--console", "--disable-gui", "--plain", "--hide-log"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | places | {"DOTNET_TieredPGO": "0", "TMPDIR": folder},
            text=True,
        )

    def close(self):
        self.process.kill()
        self.process.communicate()

    def do(self, *commands):
        """Returns what they print. The complaint about one more shows that they have ended."""
        print(*commands, "finished", sep="\n", file=self.process.stdin, flush=True)
        said = ""
        while (line := self.process.stdout.readline()).strip() != "No such command or device: finished":
            assert line, f"Renode ended: {said}"
            said += line
        assert not re.search("error|No such|Could not", said), said
        return said

    def switch_on(self, node_uf2, samples):
        """As after the bootloader. The PDM gives `samples` and then zeros. Renode's takes no heed of its gain."""
        flash, audio = self.folder / "flash.bin", self.folder / "audio.raw"
        self.uart = self.folder / f"uart-{len(list(self.folder.glob('uart-*')))}"
        flash.write_bytes(uf2.image(uf2.decode(node_uf2), 0, END_ADDRESS))
        audio.write_bytes(np.round(samples).astype("<i2").tobytes())
        self.now_s = 0.0
        self.do(
            "Clear",
            "mach create",
            f"machine LoadPlatformDescription @{self.folder / 'xiao.repl'}",
            f"sysbus LoadBinary @{flash} 0",
            f"sysbus WriteDoubleWord {NVMC_READY:#x} 1",
            f"cpu VectorTableOffset {XIAO.firmware_address:#x}",
            f"pdm SetInputFile @{audio}",
            f"uart0 CreateFileBackend @{self.uart} true",
            "emulation SetGlobalAdvanceImmediately true",
        )

    def reset_pdm(self):
        """Renode's goes on making samples after it is stopped, which would slow a long sleep."""
        self.do("pdm Reset", f"pdm SetInputFile @{self.folder / 'audio.raw'}")

    def run_for(self, seconds, quantum_s=0.02):
        """The RTC moves on once in each quantum. A long one is quicker, and does for sleep."""
        self.do(f'emulation SetGlobalQuantum "{quantum_s}"', f'emulation RunFor "{seconds:.3f}"')
        self.now_s += seconds

    def run_with(self, modem, seconds):
        """Passes bytes between the UART and a scripted modem."""
        end_s, passed = self.now_s + seconds, 0
        while self.now_s < end_s:
            self.run_for(0.2)
            sent = self.uart.read_bytes()
            modem.feed(sent[passed:], self.now_s)
            passed = len(sent)
            if said := modem.read(self.now_s + 0.1):
                self.do(f"python \"for b in {list(said)}: monitor.Machine['sysbus.uart0'].WriteChar(b)\"")

    def word(self, address):
        return int(re.findall(r"0x[0-9A-F]{8}", self.do(f"sysbus ReadDoubleWord {address:#x}"))[-1], 16)

    def port_1(self, pin):
        return self.word(P1_OUT) >> pin & 1

    def save(self, path):
        """Its CURRENT.UF2."""
        log = f"monitor.Machine.SystemBus.ReadBytes({LOG_ADDRESS}, {END_ADDRESS - LOG_ADDRESS})"
        self.do(f"python \"import System; System.IO.File.WriteAllBytes('{path}', {log})\"")
        path.write_bytes(current_uf2(path.read_bytes()))
        return path
