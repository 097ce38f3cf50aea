// Rings and arrows, drawn over the bodies with a 2D context.

export function ring(pen, [x, y], radius, colour) {
  pen.strokeStyle = colour;
  pen.lineWidth = 1.5;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.stroke();
}

/** An arrow with a ring around its tip, to take hold of. */
export function arrow(pen, [x0, y0], [x, y], colour) {
  ring(pen, [x, y], 18, colour);
  if (Math.hypot(x - x0, y - y0) < 8) return;
  const angle = Math.atan2(y - y0, x - x0);
  const barb = (by) => [x - 12 * Math.cos(angle + by), y - 12 * Math.sin(angle + by)];
  pen.lineWidth = 2.5;
  pen.lineCap = "round";
  pen.beginPath();
  for (const from of [[x0, y0], barb(-0.45), barb(0.45)]) {
    pen.moveTo(...from);
    pen.lineTo(x, y);
  }
  pen.stroke();
}
