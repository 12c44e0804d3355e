// assets.py puts KaTeX in the scope of every module.
declare const katex: { render(tex: string, element: Element, options: object): void };
