// The matrices T of course_lib.ops.transport, for two channels. A point is a row: y = x T.
// A matrix [a, b, c, d] has the rows (a, b) and (c, d).

export const apply = ([x, y], [a, b, c, d]) => [x * a + y * c, x * b + y * d];
export const transpose = ([a, b, c, d]) => [a, c, b, d];

export const product = (...matrices) =>
  matrices.reduce(([a, b, c, d], right) => [...apply([a, b], right), ...apply([c, d], right)]);

const determinant = ([a, b, c, d]) => a * d - b * c;

function inverse(matrix) {
  const [a, b, c, d] = matrix;
  return [d, -b, -c, a].map((entry) => entry / determinant(matrix));
}

/** The symmetric square root of a covariance, by the Cayley-Hamilton theorem. */
export function root(matrix) {
  const [a, b, c, d] = matrix;
  const shift = Math.sqrt(determinant(matrix));
  return [a + shift, b, c, d + shift].map((entry) => entry / Math.sqrt(a + d + 2 * shift));
}

/** Each takes the covariances of the content and of the style. */
export const MAPS = {
  AdaIN: (x, s) => [Math.sqrt(s[0] / x[0]), 0, 0, Math.sqrt(s[3] / x[3])],
  WCT: (x, s) => product(inverse(root(x)), root(s)),
  Optimal(x, s) {
    const half = root(x);
    return product(inverse(half), root(product(half, s, half)), inverse(half));
  },
};
