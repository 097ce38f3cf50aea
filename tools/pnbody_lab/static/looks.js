// Colours and sizes. The view, the arrows and the chart share them, so that a colour means one thing.

export const [BLUE, AMBER, PINK, GREEN] = ["#66b3ff", "#ffb454", "#ff7a9c", "#6fe3b0"];
export const PALETTE = [BLUE, AMBER, PINK, GREEN, "#b79cff", "#f2e86d", "#5fdde8", "#ff9166"];
export const RACERS = {
  euler: { label: "Euler", colour: PINK },
  leapfrog: { label: "Leapfrog", colour: BLUE },
  rk4: { label: "RK4", colour: GREEN },
};

export const rgb = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16) / 255);

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

/** Red, green, blue and a diameter for each body. Crowds are smaller and fainter, so that cores do not burn out. */
export function looksOf(masses, colourOf, { brightness = 1, scale = 1 } = {}) {
  const count = masses.length;
  const typical = masses.toSorted()[count >> 1] || 1;
  const diameter = scale * clamp(50 * count ** -0.22, 4, 40);
  const light = brightness * clamp(3.2 * count ** -0.21, 0.2, 1);
  const colours = new Map(PALETTE.map((colour) => [colour, rgb(colour)]));
  const looks = new Float32Array(4 * count);
  masses.forEach((mass, index) => {
    const weight = clamp((mass / typical) ** 0.15, 0.6, 4);
    const shine = Math.min(brightness, light * weight);
    looks.set(colours.get(colourOf(index)).map((part) => part * shine), 4 * index);
    looks[4 * index + 3] = Math.min(64, diameter * weight);
  });
  return looks;
}
