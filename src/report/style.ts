import { AXIS_HEIGHT, LANE_HEIGHT } from './page/painter.js';
import { ROW_HEIGHT } from './page/record-list.js';

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #ffffff; --line: #e4e7ec; --text: #181d27; --faint: #636c7c; --life: #5b78a81a;
  --read: #a3adbd; --change: #2f6fed; --commit: #0b8a5c; --waited: #c97a06; --merged: #8347e6; --refused: #d92d3f;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0d1016; --card: #161a22; --line: #272d39; --text: #e6e9ef; --faint: #939db0; --life: #8aa6d61c;
    --read: #5d6879; --change: #5e9bff; --commit: #3ecf96; --waited: #f2b040; --merged: #b591ff; --refused: #ff6b78;
  }
}
.read { --own: var(--read) } .change { --own: var(--change) } .commit, .added { --own: var(--commit) }
.waited { --own: var(--waited) } .merged { --own: var(--merged) } .refused, .removed { --own: var(--refused) }

* { box-sizing: border-box; margin: 0; min-width: 0; scrollbar-width: thin }
[hidden] { display: none !important }
body {
  display: flex; flex-direction: column; gap: 14px; min-height: 100vh; max-width: 1760px; margin: auto; padding: 22px 24px;
  background: var(--page); color: var(--text); font: 13px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums;
}
button, input, select { font: inherit; color: inherit }
button { padding: 0; border: 0; background: none; text-align: left; cursor: pointer }
:focus-visible { outline: 2px solid var(--change); outline-offset: -2px }
.mono { font-family: ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace; font-size: 12px }
.faint { color: var(--faint) }
.small { font-size: 12px }
.name { font-weight: 600 }
.clipped { display: block; overflow: hidden; text-overflow: ellipsis; white-space: pre }
.note { padding: 16px; color: var(--faint) }
.note:empty { display: none }
.card { overflow: hidden; border: 1px solid var(--line); border-radius: 10px; background: var(--card) }

header { display: flex; flex-wrap: wrap; gap: 12px; align-items: end; justify-content: space-between }
h1 { font-size: 21px; font-weight: 650; letter-spacing: -0.01em; overflow-wrap: anywhere }
h1 .faint { font-weight: 400 }
h2 {
  display: flex; gap: 8px; align-items: center; flex: none; height: 40px; padding: 0 16px;
  border-bottom: 1px solid var(--line); font-size: 13px; font-weight: 600;
}
h2 > * { font-weight: 400 }
h2 .aside { margin-left: auto }
.filters { display: flex; flex-wrap: wrap; gap: 10px; align-items: center }
.filters label { display: flex; gap: 6px; align-items: center }
#session, #path {
  width: 170px; height: 32px; padding: 0 10px; border: 1px solid var(--line); border-radius: 8px; background: var(--card);
}
#path { width: 230px }
#reads { accent-color: var(--change) }
.link { color: var(--change) }

.mark { display: inline-block; flex: none; width: 10px; height: 10px; background: var(--own) }
.mark.read { clip-path: inset(20% 40% round 1px) }
.mark.change { clip-path: inset(0 30% round 2px) }
.mark.waited { clip-path: inset(28% 0 round 1px) }
.mark.commit { clip-path: circle(46%) }
.mark.merged { clip-path: polygon(50% 0, 100% 50%, 50% 100%, 0 50%) }
.mark.refused { clip-path: polygon(50% 0, 100% 95%, 0 95%) }
.badges { display: flex; gap: 4px }
.badge {
  display: inline-flex; gap: 4px; align-items: center; padding: 0 7px; border-radius: 9px; white-space: nowrap;
  background: color-mix(in srgb, var(--own) 13%, transparent); color: var(--own); font: 600 11px/18px system-ui, sans-serif;
}
.badge .mark { width: 8px; height: 8px }

#totals { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 14px }
.total { display: grid; padding: 11px 16px 9px }
.total .mark { margin-right: 8px }
.total b { margin-right: 8px; font-size: 24px; font-weight: 650 }
.total:hover, .total[aria-pressed=true] { border-color: var(--own) }
.total[aria-pressed=true] { background: color-mix(in srgb, var(--own) 9%, var(--card)) }

.timeline { display: grid; grid-template-columns: min(220px, 30%) 1fr; max-height: 56vh; overflow: hidden auto }
#lanes { padding-top: ${AXIS_HEIGHT}px; border-right: 1px solid var(--line) }
.lane { display: flex; align-items: center; width: 100%; height: ${LANE_HEIGHT}px; padding: 0 16px; border-top: 1px solid var(--line) }
.lane .guide { flex: 0 1 14px; align-self: stretch; margin: -1px 0 0 2px; border-left: 2px solid var(--read) }
.lane .title { flex: 1 0 50% }
.plot { position: relative; overflow: hidden }
#canvas { display: block; width: 100%; touch-action: pan-y; user-select: none }
#brush, #ring, #tip { position: absolute; pointer-events: none }
#brush { top: 0; bottom: 0; border: solid var(--change); border-width: 0 1px; background: var(--life) }
#ring { width: 30px; height: 30px; margin: -15px; border: 1.5px solid var(--text); border-radius: 50% }
#tip { position: fixed; width: max-content; max-width: 420px; padding: 7px 11px; box-shadow: 0 6px 20px #0003 }

.panels { display: grid; flex: 1; grid-template-columns: minmax(230px, 2fr) 5fr 4.6fr; gap: 14px }
.panels > .card { display: flex; flex-direction: column; min-height: 380px; contain: size }
#files, #records, #detail { flex: 1; overflow: auto; overflow-anchor: none }
.file {
  display: grid; grid-template-columns: 1fr auto; gap: 2px 8px; width: 100%; padding: 8px 16px;
  border-bottom: 1px solid var(--line);
}
.file .mono { grid-column: span 2 }
.file .badges { order: 1 }
.row {
  display: grid; grid-template-columns: 10px 58px minmax(50px, 14%) 52px 1fr auto; gap: 10px; align-items: center;
  height: ${ROW_HEIGHT}px; padding: 0 16px; cursor: pointer; white-space: nowrap;
}
:is(.row, .file, .lane):hover { background: var(--life) }
.row[aria-selected=true], :is(.file, .lane)[aria-pressed=true] {
  background: color-mix(in srgb, var(--change) 11%, transparent); box-shadow: inset 2px 0 var(--change);
}

.summary { display: grid; gap: 5px; padding: 12px 16px; overflow-wrap: anywhere }
.summary h3 { font-size: 13px }
.reason {
  margin-top: 4px; padding: 7px 11px; border-left: 3px solid var(--own); border-radius: 0 6px 6px 0;
  background: color-mix(in srgb, var(--own) 8%, transparent);
}
.caption { padding: 0 16px 6px }
.diff { border-top: 1px solid var(--line); line-height: 20px; tab-size: 4 }
.line { display: grid; grid-template-columns: 38px 38px 1fr }
.number { padding-right: 8px; color: var(--faint); text-align: right; user-select: none }
.code { padding: 0 8px; white-space: pre-wrap; overflow-wrap: anywhere }
.added, .removed { background: color-mix(in srgb, var(--own) 14%, transparent) }
.hunk, .remark { background: var(--life); color: var(--faint) }

@media (max-width: 1050px) { .panels { grid-template-columns: 1fr } }
`;
