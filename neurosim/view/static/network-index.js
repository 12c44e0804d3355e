/** Lookup tables for a scene's neurons and links. A link or a threshold is an index into `frame.weights`. */
export class NetworkIndex {
  constructor({ neurons, links }) {
    this.neurons = neurons;
    this.source = links.source;
    this.target = links.target;
    this.parameter = links.parameter;
    this.shared = links.shared;
    this.indexByName = new Map(neurons.map(({ name }, index) => [name, index]));
    this.incomingLinks = neurons.map(() => []);
    this.outgoingLinks = neurons.map(() => []);
    this.thresholdLinks = neurons.map(() => -1);
    this.source.forEach((source, link) => {
      if (source < 0) this.thresholdLinks[this.target[link]] = link;
      else {
        this.incomingLinks[this.target[link]].push(link);
        this.outgoingLinks[source].push(link);
      }
    });
  }

  /** Return the link between two neurons, or −1 if there is none. A null `sourceName` means the threshold. */
  findLink(sourceName, targetName) {
    const [source, target] = [this.indexByName.get(sourceName), this.indexByName.get(targetName)];
    if (sourceName === null) return this.thresholdLinks[target];
    return this.incomingLinks[target]?.find((link) => this.source[link] === source) ?? -1;
  }

  getLinkSelection(link) {
    const source = this.neurons[this.source[link]]?.name ?? null;
    return { kind: "link", source, neuron: this.neurons[this.target[link]].name };
  }
}
