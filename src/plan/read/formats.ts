/** For whoever gave something else as a plan. */
export const PLAN_FORMATS =
  'Expected JSON such as {"jobs": [{"id": "api", "writes": ["src/api"], "depends_on": []}]}, ' +
  'a folder of *-PLAN.md files, or Markdown with "## Task: <name>" sections';
