export interface Nested<Item> {
  item: Item;
  /** 0 for one without a parent. */
  depth: number;
}

/** Each item right under its parent, which must be among them. Siblings keep their order. */
export function nested<Item>(items: readonly Item[], parentOf: (item: Item) => Item | undefined): Nested<Item>[] {
  const children = new Map<Item | undefined, Item[]>();
  for (const item of items) {
    const parent = parentOf(item);
    const siblings = children.get(parent) ?? [];
    children.set(parent, siblings);
    siblings.push(item);
  }
  const ordered: Nested<Item>[] = [];
  const addChildren = (parent: Item | undefined, depth: number): void => {
    for (const item of children.get(parent) ?? []) {
      ordered.push({ item, depth });
      addChildren(item, depth + 1);
    }
  };
  addChildren(undefined, 0);
  return ordered;
}
