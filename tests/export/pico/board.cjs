// A Pico in rp2040js, with an I2S microphone on its pins. A line of input either powers a new Pico, or asks for a
// stretch of time and is answered by a line that says what happened: see conftest.py.
const fs = require('fs');
const readline = require('readline');
const { RP2040, GPIOPinState, ConsoleLogger, LogLevel } = require('rp2040js');

const [BIT_CLOCK, WORD_CLOCK, DATA, SUPPLY, LED] = [10, 11, 12, 13, 25];
const FLASH = 0x10000000;
const SETTLING_FRAMES = 4096; // an INMP441's, of 2^18 bit clocks
const [SLEEP_EN0, SLEEP_EN1] = [0xa8, 0xac];
const UART0_CLOCKS = 3 << 6;
const AUDIO_CLOCKS = (1 << 12) | (1 << 5) | (1 << 4) | (0xf << 28); // PIO0, DMA, bus fabric and SRAM

let image, words, chip, bootedAt, pioNanos, hung, seen, sleepClocks, port, console_, incoming, outgoing, pause;
const now = () => bootedAt + chip.clock.nanos;

function fault(text) {
  if (!seen.faults.includes(text)) seen.faults.push(text);
}

// It shifts a bit out at each falling clock, beginning one clock after the word clock falls.
// Outside its 24 bits it lets go of the line, which then reads as ones here, so that a slip shows.
function attachMicrophone() {
  const { gpio } = chip;
  let bit = 0, wasRight = true, word = 0, frames = 0, lastFrame = 0;
  const powered = () => gpio[SUPPLY].value === GPIOPinState.High;
  gpio[SUPPLY].addListener(() => {
    [frames, wasRight] = [0, true];
    if (!powered() && (gpio[BIT_CLOCK].outputValue || gpio[WORD_CLOCK].outputValue)) fault('a clock feeds it');
  });
  gpio[BIT_CLOCK].addListener((state) => {
    if (state === GPIOPinState.High) {
      if (!powered()) fault('the microphone is clocked with no supply');
      const right = gpio[WORD_CLOCK].outputValue;
      if (wasRight && !right) {
        if (frames && bit !== 64) fault(`a frame has ${bit} clocks`);
        if (frames === 1000) seen.rate = 999e9 / (pioNanos - lastFrame);
        if (frames === 1) lastFrame = pioNanos;
        word = frames++ < SETTLING_FRAMES ? 0x7fffff00 : words[seen.played++] ?? 0;
        seen.frames++;
        bit = 0;
      }
      wasRight = right;
      bit++;
    } else if (bit <= 25) {
      gpio[DATA].setInputValue(bit > 24 || ((word >>> (32 - bit)) & 1) === 1);
    }
  });
}

// rp2040js sends at once. Here bytes wait in a FIFO of 32, which asks for more when it is down to 4.
function attachPort() {
  const uart = chip.uart[0];
  const [TX_EMPTY, TX_FULL, BUSY, RX_EMPTY, TX_INTERRUPT] = [1 << 7, 1 << 5, 1 << 3, 1 << 4, 1 << 5];
  outgoing = [];
  uart.onByte = (byte) => {
    if (outgoing.push(byte) > 32) fault('the FIFO overflowed');
  };
  Object.defineProperty(uart, 'flags', {
    get: () => (outgoing.length ? BUSY : TX_EMPTY) | (outgoing.length >= 32 ? TX_FULL : 0) | (uart.rxFIFO.empty ? RX_EMPTY : 0),
  });
  uart.checkInterrupts = () => {
    uart.interruptStatus = (uart.interruptStatus & ~TX_INTERRUPT) | (outgoing.length <= 4 ? TX_INTERRUPT : 0);
    chip.setInterrupt(uart.irq, !!(uart.interruptStatus & uart.interruptMask));
  };
}

// One byte's time passes on the port. With no clock, nothing leaves and what comes is lost.
function shiftByte() {
  const uart = chip.uart[0], clocked = !chip.core.waiting || !(~sleepClocks[SLEEP_EN1] & UART0_CLOCKS);
  const byte = incoming.shift();
  if (!clocked) return outgoing.length && fault('the UART has no clock in sleep');
  if (byte !== undefined) uart.feedByte(byte);
  if (!outgoing.length) return;
  port.push(outgoing.shift());
  pause ||= port.at(-1) === 10;
  uart.checkInterrupts();
}

// When the firmware does nothing but poll the timer, as it does to blink, time passes in longer steps.
function skipBusyWaits() {
  const [TIMERAWL, STEP_NANOS] = [0x28, 50e3];
  const timer = chip.peripherals[0x40054], read = timer.readUint32.bind(timer);
  let lastCycles = 0;
  timer.readUint32 = (offset) => {
    if (offset !== TIMERAWL) return read(offset);
    if (chip.core.cycles - lastCycles < 20 && !chip.pio[0].machines[0].enabled) {
      chip.clock.tick(STEP_NANOS);
      seen.busyNanos += STEP_NANOS;
    }
    lastCycles = chip.core.cycles;
    return read(offset);
  };
}

function boot(before) {
  bootedAt = before ? now() : 0;
  chip = new RP2040();
  chip.logger = new ConsoleLogger(LogLevel.Error, true);
  chip.flash.set(image);
  chip.sram.fill(0xa5);
  chip.adc.channelValues[3] = Math.round((2900 / 3 / 3300) * 4096); // VSYS at 2.9 V
  const watchdog = chip.peripherals[0x40058];
  if (before) {
    chip.sram.set(before.sram);
    watchdog.scratchData.set(before.peripherals[0x40058].scratchData);
    watchdog.reason = before.peripherals[0x40058].reason;
  }
  watchdog.onWatchdogTrigger = () => {
    watchdog.alarm.enable = false; // or it would fire again and again
    seen.resets++;
    hung = 'reset';
  };
  chip.onBreak = () => {
    throw new Error(`The firmware stopped at ${chip.core.PC.toString(16)}.`);
  };
  // What rp2040js leaves out: the ring oscillator's noise, clocks that stop in sleep, and the PIO's pace.
  chip.peripherals[0x40060].readUint32 = () => (seen.frames + seen.resets + chip.core.cycles) & 1;
  const write = chip.clocks.writeUint32.bind(chip.clocks);
  chip.clocks.writeUint32 = (offset, value) => {
    if (offset === SLEEP_EN0 || offset === SLEEP_EN1) sleepClocks[offset] = value;
    else write(offset, value);
  };
  chip.pio[0].run = () => (pioNanos = chip.clock.nanos);
  skipBusyWaits();
  // No other input is driven, and reading all thirty for every bit is slow.
  Object.defineProperty(chip, 'gpioValues', { get: () => chip.gpio[DATA].inputValue << DATA });
  attachPort();
  chip.uart[1].onByte = (byte) => console_.push(byte);
  chip.gpio[LED].addListener((state) => (seen.blinks += state === GPIOPinState.High));
  attachMicrophone();
  chip.core.SP = 0x20042000;
  chip.core.LR = 0;
  chip.core.PC = FLASH; // the second stage of the boot, as the ROM would start it
  hung = false;
}

// Runs the processor for up to `nanos`, and the PIO beside it.
function advance(nanos) {
  const { core, clock } = chip;
  const machine = chip.pio[0].machines[0], cycleNanos = 1e9 / chip.clkSys;
  let spent = 0;
  if (!hung) while (spent < nanos && !core.waiting) spent += core.executeInstruction() * cycleNanos;
  seen.busyNanos += spent;
  if (!spent) {
    spent = Math.max(1, Math.min(nanos, clock.nextAlarm ? clock.nanosToNextAlarm : nanos));
    if (machine.enabled && !hung && ~sleepClocks[SLEEP_EN0] & AUDIO_CLOCKS) fault('the audio has no clock in sleep');
  }
  if (machine.enabled) {
    const stepNanos = (machine.clockDivInt + machine.clockDivFrac / 256) * (1e9 / chip.clkSys);
    const steps = Math.ceil((clock.nanos + spent - pioNanos) / stepNanos), bitClock = chip.gpio[BIT_CLOCK];
    for (let step = 0; step < steps; step++) {
      machine.step();
      bitClock.checkForUpdates();
    }
    pioNanos += steps * stepNanos;
    seen.topHz = Math.max(seen.topHz, chip.clkSys);
  }
  clock.tick(spent);
}

function run({ until, feed, mishap }) {
  incoming.push(...Buffer.from(feed, 'hex'));
  if (mishap === 'hang') hung = true;
  if (mishap === 'brown-out') boot(chip);
  let nextByte = now();
  for (pause = false; now() < until * 1e9 && !pause; ) {
    const talking = incoming.length || outgoing.length;
    if (talking && now() >= nextByte) {
      shiftByte();
      nextByte = now() + 1e10 / chip.uart[0].baudRate;
    }
    const busy = chip.pio[0].machines[0].enabled || talking || !(chip.core.waiting || hung);
    advance(Math.min(until * 1e9 - now(), busy ? 20e3 : Infinity));
    if (hung === 'reset') boot(chip);
  }
  const answer = {
    ...seen,
    time: now() / 1e9,
    port: Buffer.from(port.splice(0)).toString('hex'),
    console: Buffer.from(console_.splice(0)).toString('hex'),
    baud: chip.uart[0].baudRate,
    powered: chip.gpio[SUPPLY].value === GPIOPinState.High,
  };
  process.stdout.write(JSON.stringify(answer) + '\n');
}

function power(files) {
  image = fs.readFileSync(files.flash);
  words = new Int32Array(Uint8Array.from(fs.readFileSync(files.words)).buffer);
  seen = { played: 0, frames: 0, blinks: 0, resets: 0, faults: [], rate: 0, topHz: 0, busyNanos: 0 };
  [sleepClocks, port, console_, incoming] = [{}, [], [], []];
  boot();
}

readline.createInterface({ input: process.stdin }).on('line', (line) => {
  const request = JSON.parse(line);
  (request.flash ? power : run)(request);
});
