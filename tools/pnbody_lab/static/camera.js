// Where the bodies are seen from. The projection is parallel, so a pixel is the same length everywhere
// and a place on the screen names one point in the plane through the centre.

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

const RADIANS_PER_PIXEL = 0.006;
const MOST_ZOOM = 1e4;

export class Camera {
  width = 1;
  height = 1;

  constructor() {
    this.setHome([0, 0, 0], 1);
    this.goHome();
  }

  /** Home is the view down the z axis that frames this sphere. */
  setHome(centre, radius) {
    this.homeCentre = centre;
    this.homeRadius = radius;
  }

  goHome() {
    this.centre = [...this.homeCentre];
    this.radius = this.homeRadius;
    this.azimuth = 0;
    this.tilt = 0;
  }

  get right() {
    return [Math.cos(this.azimuth), Math.sin(this.azimuth), 0];
  }

  get up() {
    const level = Math.cos(this.tilt);
    return [-Math.sin(this.azimuth) * level, Math.cos(this.azimuth) * level, Math.sin(this.tilt)];
  }

  /** Pixels per unit of length. */
  get scale() {
    return Math.min(this.width, this.height) / (2 * this.radius);
  }

  turn(dx, dy) {
    this.azimuth -= dx * RADIANS_PER_PIXEL;
    this.tilt = clamp(this.tilt - dy * RADIANS_PER_PIXEL, -Math.PI, Math.PI);
  }

  pan(dx, dy) {
    this.centre = this.toSpace(this.width / 2 - dx, this.height / 2 - dy);
  }

  zoom(factor) {
    this.radius = clamp(this.radius / factor, this.homeRadius / MOST_ZOOM, this.homeRadius * MOST_ZOOM);
  }

  toScreen(point) {
    const offset = this.centre.map((centre, axis) => point[axis] - centre);
    return [
      this.width / 2 + dot(offset, this.right) * this.scale,
      this.height / 2 - dot(offset, this.up) * this.scale,
    ];
  }

  toSpace(x, y) {
    const across = (x - this.width / 2) / this.scale;
    const above = (this.height / 2 - y) / this.scale;
    const { right, up } = this;
    return this.centre.map((centre, axis) => centre + across * right[axis] + above * up[axis]);
  }

  /** The index of the point that is drawn nearest to a pixel. */
  nearest(positions, x, y) {
    let best = -1;
    let least = Infinity;
    for (let index = 0; 3 * index < positions.length; index++) {
      const [px, py] = this.toScreen(positions.subarray(3 * index, 3 * index + 3));
      const distance = Math.hypot(px - x, py - y);
      if (distance < least) [best, least] = [index, distance];
    }
    return best;
  }
}
