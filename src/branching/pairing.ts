/** Pairs each of `left` with at most one of `right`, in order: by the first key, then the rest by the next. `undefined` matches nothing. */
export function pairUp<Shape, Left extends Shape, Right extends Shape>(
  left: readonly Left[],
  right: readonly Right[],
  keys: readonly ((item: Shape) => string | undefined)[],
): Map<Left, Right> {
  const pairs = new Map<Left, Right>();
  for (const keyOf of keys) {
    const taken = new Set(pairs.values());
    const waiting = new Map<string | undefined, Right[]>();
    for (const item of right.toReversed()) {
      const key = keyOf(item);
      if (key === undefined || taken.has(item)) continue;
      if (!waiting.has(key)) waiting.set(key, []);
      waiting.get(key)?.push(item);
    }
    for (const item of left) {
      const partner = pairs.has(item) ? undefined : waiting.get(keyOf(item))?.pop();
      if (partner) pairs.set(item, partner);
    }
  }
  return pairs;
}
