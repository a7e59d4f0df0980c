"""Every control of the explorer: how to work it by keyboard, and which part of the page must answer."""

# A control to focus, a key to press there, and the element that then changes.
CONTROLS = [
    ("#pause", "Enter", "#pause"),
    ("#step", "Space", "#frames"),
    ("[value=fuzz]", "Space", "#load"),
    ("[value=spoof]", "Space", "#signal"),
    ("[value=flood]", "Space", "#incidents"),
    ("#window-3", "ArrowRight", "#windows"),
    ("#window-4", "Home", "#graph"),
    (".node[aria-pressed=false]", "Enter", "#node"),
    ("#window-5", "End", "#memory"),
    ("#onset", "Enter", "#attention"),
    ("#skew", "End", "#cars"),
    ("#round", "ArrowLeft", "#rounds"),
    ("[name=poison]:checked", "ArrowRight", "#updates"),
    ("[name=defence]:checked", "ArrowLeft", "#updates"),
    ("#hacked", "End", "#outcome"),
    ("[name=probed]:checked", "ArrowLeft", "#probe-words"),
    ("#probers", "Home", "#probe-words"),
    ("[name=probed]:checked", "ArrowRight", "#probes"),
    ("#probe", "Home", "#probes"),
    *[("[name=experiment]:checked", "ArrowRight", "#experiment")] * 6,
]
_SETTLED = """() =>
  document.querySelector("#memory text:last-of-type").textContent == document.querySelector("#window-5").value"""
_ARM = """answer => {
  const element = document.querySelector(answer), before = element.innerHTML;
  window.answered = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
    const painted = () => resolve(performance.now() - timeStamp);
    const look = () => element.innerHTML === before ? requestAnimationFrame(look) : setTimeout(painted);
    requestAnimationFrame(look);
    setTimeout(() => resolve(null), 20000);
  }, { once: true, capture: true }));
}"""


def work(page, control, key, answer):
    """Milliseconds from the key until the answer has been painted; None if there was none."""
    page.wait_for_function(_SETTLED)
    page.locator(control).first.focus()
    page.evaluate(_ARM, answer)
    page.keyboard.press(key)
    return page.evaluate("() => window.answered")
