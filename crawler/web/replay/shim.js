// Runs before an archived page's scripts, and sends what they ask for to the archive.
// It is there to make pages work. What keeps them in is the sandbox.
(() => {
  const prefix = document.currentScript.dataset.prefix;
  const here = new URL(document.baseURI).origin;
  const inArchive = new RegExp(`^${prefix.replace(/[^/]+\/$/, "")}\\d+\\w*/(https?://.*)`, "s");
  const original = (url) => url.startsWith(here + "/") && url.slice(here.length).match(inArchive)?.[1];

  function archived(reference) {
    const text = String(reference);
    const base = original(document.baseURI);
    if (!base || !text || text[0] === "#" || inArchive.test(text) || original(text)) return text;
    try {
      const url = new URL(text.startsWith(here + "/") ? text.slice(here.length) : text, base);
      return /^https?:$/.test(url.protocol) ? here + prefix + url.href : text;
    } catch {
      return text;
    }
  }

  const srcset = (text) => String(text).replace(/(^\s*|,\s+|\d[wx],)([^\s,]\S*[^\s,])/g, (_, gap, url) => gap + archived(url));
  const rewriters = { src: archived, href: archived, poster: archived, action: archived, srcset };

  const fetch = window.fetch;
  window.fetch = async (input, options) => {
    const request = input instanceof Request ? input : { url: input };
    const { method, headers, signal } = request;
    return fetch(archived(request.url), { method, headers, signal, ...options, credentials: "omit", mode: "cors" });
  };
  const open = XMLHttpRequest.prototype.open;
  XMLHttpRequest.prototype.open = function (method, url, ...rest) {
    return open.call(this, method, archived(url), ...rest);
  };
  Object.defineProperty(XMLHttpRequest.prototype, "withCredentials", { get: () => false, set() {} });

  const setAttribute = Element.prototype.setAttribute;
  Element.prototype.setAttribute = function (name, value) {
    const key = String(name).toLowerCase();
    return setAttribute.call(this, name, Object.hasOwn(rewriters, key) ? rewriters[key](value) : value);
  };
  for (const kind of [HTMLImageElement, HTMLScriptElement, HTMLLinkElement, HTMLIFrameElement, HTMLSourceElement, HTMLMediaElement]) {
    for (const [name, rewrite] of Object.entries(rewriters)) {
      const own = Object.getOwnPropertyDescriptor(kind.prototype, name);
      if (own) Object.defineProperty(kind.prototype, name, { ...own, set(value) { own.set.call(this, rewrite(value)); } });
    }
  }
  // For markup that came in whole, as with innerHTML.
  new MutationObserver((changes) => {
    for (const { type, target, addedNodes } of changes) {
      const added = [...addedNodes].filter((node) => node instanceof Element);
      for (const element of type === "attributes" ? [target] : added.flatMap((node) => [node, ...node.querySelectorAll("*")])) {
        for (const [name, rewrite] of Object.entries(rewriters)) {
          const value = element.getAttribute(name);
          if (value && rewrite(value) !== value) setAttribute.call(element, name, rewrite(value));
        }
      }
    }
  }).observe(document, { childList: true, subtree: true, attributeFilter: Object.keys(rewriters) });

  // A sandbox makes these throw, which would stop most applications at their first line.
  for (const name of ["localStorage", "sessionStorage"]) {
    const items = new Map();
    const value = {
      getItem: (key) => items.get(String(key)) ?? null,
      setItem: (key, item) => void items.set(String(key), String(item)),
      removeItem: (key) => void items.delete(String(key)),
      clear: () => items.clear(),
      key: (index) => [...items.keys()][index] ?? null,
      get length() { return items.size; },
    };
    Object.defineProperty(window, name, { value });
  }
  Object.defineProperty(document, "cookie", { get: () => "", set() {} });
  delete Navigator.prototype.serviceWorker;
  for (const name of ["pushState", "replaceState"]) {
    const change = history[name].bind(history);
    history[name] = (state, title, url) => {
      try {
        change(state, title, url == null ? url : archived(url));
      } catch {
        change(state, title);
      }
    };
  }
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
})();
