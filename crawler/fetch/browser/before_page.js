// Runs in each frame before the page's own scripts.
({ cookies, storage }) => {
  if (window !== top || !location.protocol.startsWith("http")) return;
  for (const cookie of cookies) document.cookie = `${cookie}; Path=/${isSecureContext ? "; Secure" : ""}`;
  window.name = "";
  try {
    sessionStorage.clear();
    for (const [name, value] of Object.entries(storage)) localStorage.setItem(name, value);
  } catch {
    // The page is sandboxed, or the storage is full.
  }

  // Tell the world beside the page how many short timers are set. A timer that keeps setting itself
  // again is a loop, which is not waited for.
  const { setTimeout: set, clearTimeout: clear, CustomEvent } = window;
  const dispatch = dispatchEvent.bind(window);
  const pending = new Set();
  const report = () => dispatch(new CustomEvent("crawler-timers", { detail: pending.size }));
  let depth = 0;
  addEventListener("crawler-ask", report);
  window.setTimeout = function setTimeout(callback, delay, ...rest) {
    if (typeof callback !== "function") return set(callback, delay, ...rest);
    const own = depth + 1;
    const id = set(() => {
      pending.delete(id);
      depth = own;
      try {
        callback.apply(window, rest);
      } finally {
        depth = 0;
      }
    }, delay);
    if (own <= 3 && !(delay > 2500)) pending.add(id);
    return id;
  };
  window.clearTimeout = function clearTimeout(id) {
    pending.delete(id);
    clear(id);
  };
}
