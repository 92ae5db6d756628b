/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 */

/**
 * After input, a frame is drawn before the timers that are due. Ours runs after those.
 * @returns {Promise<void>}
 */
const nextFrame = () => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));

/** @type {(rect: DOMRect) => Box} */
const plain = ({x, y, width, height}) => ({x, y, width, height});

/** @type {(ids: number[]) => Box[]} */
const boxes = ids => ids.map(element).filter(rendered).map(each => plain(boxOf(each)));

/**
 * Where a frame's own coordinates begin, and their scale.
 * @type {(id: number) => {x: number, y: number, scale: number, visible: boolean}}
 */
function frameOrigin(id) {
  const frame = element(id);
  const [box, style] = [boxOf(frame), getComputedStyle(frame)];
  const scale = box.width / frame.offsetWidth || 1;
  return {
    x: box.x + (frame.clientLeft + parseFloat(style.paddingLeft)) * scale || 0,
    y: box.y + (frame.clientTop + parseFloat(style.paddingTop)) * scale || 0,
    scale, visible: visible(frame),
  };
}

/**
 * Scrolls to an element, and returns the middle of what shows of it. Each try
 * scrolls another way, to get out from under a header that stays in place.
 * @param {number} id
 * @param {number} tries
 * @returns {{point: Point | null, box: Box, animated: boolean}}
 */
function aim(id, tries) {
  const target = element(id);
  if (tries === 0) read(target, 'scrollIntoViewIfNeeded')(true);
  else read(target, 'scrollIntoView')({block: ['center', 'end', 'start'][tries % 3], inline: 'nearest', behavior: 'instant'});
  const range = new Range();
  range.selectNodeContents(target);
  const pieces = [...read(target, 'getClientRects')(), ...range.getClientRects()].map(piece => {
    const [left, top] = [Math.max(piece.left, 0), Math.max(piece.top, 0)];
    return {left, top, width: Math.min(piece.right, innerWidth) - left, height: Math.min(piece.bottom, innerHeight) - top};
  });
  const piece = pieces.find(each => each.width > 0 && each.height > 0);
  return {
    point: piece ? {x: piece.left + piece.width / 2, y: piece.top + piece.height / 2} : null,
    box: plain(boxOf(target)), animated: read(document, 'getAnimations')().length > 0,
  };
}

/**
 * Whether a click on hit reaches target, directly or by way of its label or button.
 * @type {(hit: Element, target: Element) => boolean}
 */
function reaches(hit, target) {
  const receiver = lineage(target).find(each => is(each, 'button, a[href], [role=button], [role=link]')) ?? target;
  return lineage(hit).some(each => each === receiver || (each instanceof HTMLLabelElement && each.control === target));
}

/**
 * Names what would take a click at a point instead of an element, or gives "".
 * @type {(id: number, point: Point) => string}
 */
function cover(id, {x, y}) {
  let hit = read(document, 'elementFromPoint')(x, y);
  for (let inner; hit && (inner = read(hit, 'shadowRoot')?.elementFromPoint(x, y)) && inner !== hit;) hit = inner;
  if (!hit) return 'the edge of the window';
  // Text that is given to a slot is hit as the host that it belongs to.
  const target = element(id);
  const slotted = read(hit, 'shadowRoot') && descendants(target).some(each => each instanceof HTMLSlotElement && each.getRootNode().host === hit);
  return slotted || reaches(hit, target) ? '' : sketch(hit);
}

/** @type {{missed: string | null, listeners: AbortController} | null} */
let gesture = null;

/**
 * Swallows the next click if the page has moved and it would land elsewhere.
 * @type {(id: number) => void}
 */
function watchClick(id) {
  endClick();
  const watched = (gesture = {missed: null, listeners: new AbortController()});
  for (const type of ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click']) {
    addEventListener(type, event => {
      if (!event.isTrusted) return;
      watched.missed ??= held.get(id).deref()?.isConnected ? cover(id, {x: event.clientX, y: event.clientY}) : 'what took its place';
      if (watched.missed) {
        event.preventDefault();
        event.stopImmediatePropagation();
      }
    }, {capture: true, signal: watched.listeners.signal});
  }
}

/** @returns {string} what the click was kept from, or "" */
function endClick() {
  const missed = gesture?.missed ?? '';
  gesture?.listeners.abort();
  gesture = null;
  return missed;
}

/** @type {(field: Element) => void} */
function announce(field) {
  field.dispatchEvent(new Event('input', {bubbles: true, composed: true}));
  field.dispatchEvent(new Event('change', {bubbles: true}));
}

/** @type {(id: number) => boolean} */
function focus(id) {
  const field = controlOf(element(id));
  read(field, 'focus')();
  return lineage(focusedElement()).includes(field) || lineage(field).includes(focusedElement());
}

/**
 * Makes a field ready for typing that replaces its text, or sets one that takes
 * no typing, such as a date.
 * @type {(id: number, value: string) => {problem?: string, done?: boolean}}
 */
function beginFill(id, value) {
  const field = controlOf(element(id));
  const picked = is(field, 'input:is([type=date], [type=time], [type=datetime-local], [type=month], [type=week], [type=color], [type=range])');
  if (is(field, ':is(input, textarea)[readonly]')) return {problem: 'it is read-only'};
  if (!picked && !is(field, ':read-write')) return {problem: `${sketch(field)} is not a field that takes text`};
  if (is(field, 'input[type=number]') && Number.isNaN(Number(value))) return {problem: 'it takes only numbers'};
  if (!focus(id)) return {problem: 'it does not take the focus'};
  if (picked) {
    field.value = value;
    if (field.value !== value) return {problem: `the value is not in the form that a ${field.type} field takes`};
    announce(field);
  } else if (is(field, 'input, textarea')) {
    field.select();
  } else {
    getSelection().selectAllChildren(field);
  }
  return {done: picked};
}

/**
 * Chooses options by value or by label, and returns what is wrong or "".
 * @type {(id: number, values: string[]) => string}
 */
function choose(id, values) {
  const select = controlOf(element(id));
  if (!(select instanceof HTMLSelectElement)) return `${sketch(select)} is not a select; click a custom list's options instead`;
  if (values.length > 1 && !select.multiple) return 'it takes only one option';
  const options = [...select.options].filter(enabled);
  const chosen = values.map(value => options.find(each => each.value === value) ?? options.find(each => squeeze(each.label) === squeeze(value)));
  if (chosen.includes(undefined)) {
    return `it has no option "${values[chosen.indexOf(undefined)]}"; it offers ${options.slice(0, 20).map(each => `"${each.label}"`).join(', ')}`;
  }
  select.focus();
  select.selectedIndex = -1;
  for (const option of chosen) option.selected = true;
  announce(select);
  return '';
}

/** @type {(id: number) => boolean} */
const takesFiles = id => is(controlOf(element(id)), 'input[type=file]');

/** @type {(id: number) => boolean} */
const checkable = id =>
  is(controlOf(element(id)), 'input:is([type=checkbox], [type=radio]), [aria-checked], [role=checkbox], [role=radio], [role=switch]');

/** @type {(base64: string) => Uint8Array} */
const bytesOf = base64 => Uint8Array.from(atob(base64), c => c.charCodeAt(0));

/**
 * Gives files to an input, which a page may never have attached.
 * @type {(id: number, files: {name: string, type: string, data: string}[]) => string}
 */
function giveFiles(id, files) {
  const input = controlOf(held.get(id).deref());
  if (files.length > 1 && !input.multiple) return 'it takes only one file';
  const transfer = new DataTransfer();
  for (const {name, type, data} of files) transfer.items.add(new File([bytesOf(data)], name, {type}));
  input.files = transfer.files;
  announce(input);
  return '';
}
