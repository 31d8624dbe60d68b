// The page. State flows one way: a part reports a change, the change goes into the URL, and every
// part is shown again from the URL. A part asks the server only when its own question has changed.

import { Analysis } from "./analysis.js";
import { apiUrl } from "./api.js";
import { Breakdown } from "./breakdown.js";
import { bindCommands, makeCommands } from "./commands.js";
import { element } from "./dom.js";
import { Findings } from "./findings.js";
import { SECOND } from "./format.js";
import { Fragment } from "./fragment.js";
import { LiveStatus } from "./live_status.js";
import { Pane } from "./pane.js";
import { watchPointer } from "./pointer.js";
import { DEFAULT_VIEW, Scope, writeSpan } from "./scope.js";
import { TimelinePanel } from "./timeline.js";
import { RangeBar, SelectionBar } from "./toolbar.js";

/** @import { Store } from "./api.js" */
/** @import { Change } from "./scope.js" */

const STORE_URL = apiUrl("store", []);
/** Between one refresh's end and the next one's start, so slow answers never pile up. */
const REFRESH_PAUSE = 2 * SECOND;

/** @type {Scope | null} */
let scope = null;
/** @type {Promise<unknown>} */
let loading = Promise.resolve();

const fragment = new Fragment(DEFAULT_VIEW, () => storePane.show(STORE_URL));
/** @type {Change} */
const change = (changes, gesture) => fragment.change(changes, gesture);

const analysis = new Analysis(change);
const commands = makeCommands(() => scope, change, {
  search: () => analysis.flame.search.focus(),
  refresh,
});
const rangeBar = new RangeBar(commands);
const liveStatus = new LiveStatus(() => fragment.view.live !== "" && !document.hidden);
const selectionBar = new SelectionBar(change, commands);
const findings = new Findings(change);
const timeline = new TimelinePanel(change, findings.flagLayer);
const breakdown = new Breakdown(change);

const content = element(
  "main",
  {},
  findings.root,
  selectionBar.root,
  timeline.root,
  breakdown.root,
  analysis.root,
);
const storePane = new Pane(content, showStore);

/** @param {Store} store */
function showStore(store) {
  if (store.events.length === 0) {
    scope = null;
    return "Nothing has been recorded here yet. Samples show a few seconds after retroprofd starts.";
  }
  const { live, range, whole } = fragment.view;
  fragment.amend({ whole: live || range ? "" : whole || writeSpan(store.window) });
  liveStatus.show();
  const previous = scope;
  const current = (scope = new Scope(fragment.view, store));
  const onlyStacks = previous && current.hasSameSamples(previous);
  // A browser sends few requests at a time: the stacks go before the many lanes.
  const parts = onlyStacks ? [analysis] : [rangeBar, selectionBar, analysis, breakdown, timeline];
  loading = Promise.all(parts.map((part) => part.show(current)));
  if (!onlyStacks) findings.show(current);
  return "";
}

async function refresh() {
  await storePane.load(STORE_URL);
  liveStatus.hear(storePane.data);
}

async function keepFresh() {
  await refresh();
  for (;;) {
    await loading;
    await new Promise((resolve) => setTimeout(resolve, REFRESH_PAUSE));
    const wanted = fragment.view.live || !scope;
    if (wanted && !document.hidden) await refresh();
  }
}

storePane.root.classList.add("store");
document.body.append(rangeBar.root, rangeBar.downloads.status, liveStatus.root, storePane.root);
watchPointer();
bindCommands(commands);
keepFresh();
