// Sizes, limits and the steps of one execution. Formulas compute exactly, on BigInts: `p` has the
// parameters, and `c` the rounds of the repeats, from the outermost in.

const abs = (a) => (a < 0n ? -a : a);
const min = (a, b) => (a < b ? a : b);
const max = (a, b) => (a > b ? a : b);
const clamp = (a, low, high) => min(max(a, low), high);
const findMSB = (a) => (a === 0n || a === -1n ? -1n : BigInt(max(a, ~a).toString(2).length - 1));
const shl = (a, bits) => a << shiftCount(bits);
const shr = (a, bits) => a >> shiftCount(bits);

function shiftCount(bits) {
  if (bits < 0n || bits > 31n) throw new RangeError(`a shift by ${bits} bits`);
  return bits;
}

function computed(what, formula, p, c) {
  try {
    return formula(p, c);
  } catch (cause) {
    throw problem(RangeError, `${what} is undefined: ${cause.message}`, { cause });
  }
}

/** Throws unless the shaders are valid for these integers. */
function checkLimits(p) {
  for (const { what, amount, least, most, within = [] } of CONSTRAINTS) {
    const checkRounds = (c) => {
      if (c.length < within.length) {
        const { count, matters } = within[c.length];
        const rounds = computed("the count of a repeat", count, p, c);
        for (let i = 0n; i < (matters ? rounds : min(rounds, 1n)); i++) checkRounds([...c, i]);
        return;
      }
      const value = computed(what, amount, p, c);
      if (value < least || value > most) {
        const range = least === most ? least : `${least} to ${most}`;
        throw problem(RangeError, `${what} is ${value}, and must be ${range}`);
      }
    };
    checkRounds([]);
  }
}

/** For each object, its size along x, y and z. */
function sizesFor(p) {
  const sizeOf = (object) => [...object.size(p).map(Number), 1, 1].slice(0, 3);
  return new Map([...OBJECTS].map(([name, object]) => [name, sizeOf(object)]));
}

/** The copies that bring swapped data back to the memory which the app knows by its name. */
function* restoringCopies({ restore: kept, spare }, places) {
  for (const name of kept) {
    while (places.get(name) !== name) {
      const [holder] = [...places].find(([, place]) => place === name);
      // Data that the app needs too first moves out of the way.
      const [moved, free] = kept.includes(holder) ? [holder, spare] : [name, holder];
      yield { from: places.get(moved), to: places.get(free) };
      exchange(places, moved, free);
    }
  }
}

function exchange(places, first, second) {
  const place = places.get(first);
  places.set(first, places.get(second)).set(second, place);
}

/** One execution, with its repeats unrolled and its swaps followed. */
class Execution {
  steps = []; // each a dispatch or a copy
  counters = []; // the rounds that its dispatches read, each a block of uniforms
  #p;
  #limits;
  #places = new Map([...OBJECTS.keys()].map((name) => [name, name])); // whose memory each has
  #targets = new Map();

  constructor({ integers, key }, limits) {
    this.key = key;
    this.#p = integers;
    this.#limits = limits;
    this.#follow(COMMANDS, []);
  }

  #follow(commands, c) {
    for (const command of commands) {
      if (command.dispatch) {
        this.#dispatch(command, c);
      } else if (command.repeat) {
        const rounds = command.count(this.#p, c);
        for (let i = 0n; i < rounds; i++) this.#follow(command.repeat, [...c, i]);
      } else if (command.swap) {
        exchange(this.#places, ...command.swap);
      } else {
        this.steps.push(...restoringCopies(command, this.#places));
      }
    }
  }

  #dispatch(command, c) {
    const groups = command.groups(this.#p, c).map(Number);
    if (Math.min(...groups) <= 0) return;
    const what = `the number of groups of kernel '${command.dispatch}'`;
    checkDeviceLimit(this.#limits, "maxComputeWorkgroupsPerDimension", Math.max(...groups), what);
    if (command.readsCounters && this.counters.at(-1) !== c) {
      const bytes = PARAMETER_BYTES + (this.counters.length + 2) * UNIFORM_ALIGNMENT;
      checkDeviceLimit(this.#limits, "maxBufferSize", bytes, "the memory for the repeats' counters");
      this.counters.push(c);
    }
    this.steps.push({
      target: this.#targetOf(command),
      groups,
      indirect: this.#places.get(command.indirect),
      round: this.counters.length - 1,
    });
  }

  /** Rounds that bind the same memory share one, and with it a bind group. */
  #targetOf(command) {
    const places = command.bindings.map(({ object }) => this.#places.get(object));
    const key = [command.index, ...places].join();
    if (!this.#targets.has(key)) this.#targets.set(key, { command, places });
    return this.#targets.get(key);
  }
}

function checkDeviceLimit(limits, name, amount, what) {
  if (amount > limits[name]) {
    const fix = "ask for more in requestDevice's requiredLimits";
    throw problem(RangeError, `${what} is ${amount}, over the device's ${name} of ${limits[name]}; ${fix}`);
  }
}
