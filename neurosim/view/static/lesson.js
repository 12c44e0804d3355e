// Entry point of a lesson: answers the page's requests from the snapshots that are embedded in the file.

import { decodeBase64, deserializeArrays } from "./connection.js";
import { render } from "./page.js";

/** Apply a snapshot's `patch` to `value` and return the result. Mutates `value`, but never `patch`. */
function applyPatch(value, patch) {
  if (!patch) return value;
  if ("replacement" in patch) return structuredClone(patch.replacement);
  patch.indices?.forEach((valueIndex, index) => (value[valueIndex] = patch.values[index]));
  for (const [key, child] of Object.entries(patch.children ?? {})) value[key] = applyPatch(value[key], child);
  return value;
}

class RecordedModel {
  snapshotIndex = -1;

  constructor(recording) {
    this.scene = recording.scene;
    this.snapshots = recording.snapshots;
    this.notation = recording.notation;
    this.loadSnapshot(0);
  }

  on(_event, listener) {
    this.listener = listener;
  }

  send({ pause, id, action, arguments: [argument] = [], view }) {
    if (pause) return;
    if (action === "notation") this.notation = argument;
    else if (action !== "refresh") this.loadSnapshot(this.findTargetIndex(action, argument));
    const isMissing = action === "goto" && this.snapshots[this.snapshotIndex].between_samples;
    const error = isMissing && "This sample was not recorded. Step on to reach one that was.";
    const isLast = this.snapshotIndex === this.snapshots.length - 1;
    const frame = {
      ...this.frame,
      notation: this.notation,
      is_at_beginning: this.snapshotIndex === 0,
      is_at_end: isLast,
      explanation: this.findExplanation(view.selection),
      stop: isLast && this.frame.stop === "arrived" ? "finished" : this.frame.stop,
    };
    setTimeout(() => this.listener({ id, done: true, error, frame, scene: view.scene ? null : this.scene }));
  }

  loadSnapshot(index) {
    if (index < this.snapshotIndex) this.snapshotIndex = -1;
    while (this.snapshotIndex < index) this.frame = applyPatch(this.frame, this.snapshots[++this.snapshotIndex].patch);
  }

  /** Return the index of the snapshot that a navigation request moves to. */
  findTargetIndex(action, argument) {
    const { snapshots, snapshotIndex, scene } = this;
    const [epoch, sample] = snapshots[snapshotIndex].position;
    const lastIndex = snapshots.length - 1;
    const findNext = (predicate) => {
      const nextIndex = snapshots.findIndex((snapshot, index) => index > snapshotIndex && predicate(snapshot));
      return nextIndex < 0 ? lastIndex : nextIndex;
    };
    const findNextEvent = (predicate) =>
      findNext((snapshot) => !snapshot.between_samples && predicate(snapshot.position[2]));
    if (action === "seek") {
      if (argument >= snapshots[lastIndex].progress) return lastIndex; // also the event at which a run diverged
      const distances = snapshots.map((snapshot) =>
        snapshot.between_samples ? Math.abs(snapshot.progress - argument) : Infinity,
      );
      return distances.indexOf(Math.min(...distances));
    }
    if (action === "recorded")
      return snapshots.flatMap(({ position }, index) => (position[2] === 1 ? index : []))[argument];
    if (action === "goto") {
      const index = snapshots.findIndex(
        (snapshot) => !snapshot.between_samples && `${snapshot.position}` === `${[epoch, sample, argument]}`,
      );
      return index < 0 ? snapshotIndex : index;
    }
    if (argument === "reverse-step") {
      const previousIndex = snapshots.findLastIndex(
        (snapshot, index) => index < snapshotIndex && !snapshot.between_samples,
      );
      return Math.max(previousIndex, 0);
    }
    if (argument === "step" || argument === "event") return findNextEvent(() => true);
    if (argument === "next") return findNextEvent((event) => scene.phases.some(({ last }) => last === event));
    if (argument === "finish" || argument === "sample") return findNextEvent((event) => event === scene.events);
    return argument === "epoch" ? findNext((snapshot) => snapshot.between_samples) : snapshotIndex;
  }

  /** Return the latest explanation of `selection` in the current sample, or at the end in the last one, or null. */
  findExplanation(selection) {
    const showsLastSample = selection && this.snapshotIndex === this.snapshots.length - 1;
    const index = showsLastSample ? this.snapshots.findLastIndex((item) => !item.between_samples) : this.snapshotIndex;
    if (index < 0 || this.snapshots[index].between_samples) return null;
    const key = JSON.stringify(selection && [selection.kind, selection.source ?? null, selection.neuron]);
    const [epoch, sample, eventCount] = this.snapshots[index].position;
    const snapshot = this.snapshots
      .slice(index - eventCount + 1, index + 1)
      .findLast(({ explanations }) => explanations[this.notation][key]);
    const note = "In a network this large, only each neuron’s own formulas are recorded.";
    const explanation = snapshot?.explanations[this.notation][key] ?? { note, sections: [], links: [] };
    if (index === this.snapshotIndex) return explanation;
    return { ...explanation, note: `The last recorded sample: epoch ${epoch}, sample ${sample}. ${explanation.note}` };
  }
}

const compressed = new Blob([decodeBase64(document.getElementById("data").textContent)]);
const recording = await new Response(compressed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
render({ model: new RecordedModel(deserializeArrays(recording)), el: document.body });
/** @type {HTMLElement} */ (document.querySelector(".neurosim")).focus();
