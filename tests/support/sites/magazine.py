"""Short stories in a template that is many times their size."""

STORIES = {
    "tea": [
        "Oolong is withered in the sun, bruised in baskets and left to darken before it is fired.",
        "Steep it briefly, in water just off the boil, and use the same leaves five times or more.",
    ],
    "rye": [
        "A dough of rye holds little gas, so bakers sour it overnight and give up all hope of a tall loaf.",
        "Wait two days before cutting one, or the crumb will cling to your knife like wet clay.",
    ],
}
_MENU = "".join(f"<li><a href=#{n}>Department number {n * 7919} of the magazine</a>" for n in range(200))


def story(name, today="Monday"):
    paragraphs = "".join(f"<p>{each}</p>" for each in STORIES[name])
    return f"""<title>{name}: "fresh"</title><meta name=author content="The editors">
        <nav><ul>{_MENU}</ul></nav>
        <div class=cookie-banner>We use cookies to improve your experience. <button>Accept</button></div>
        <article><h1>About {name}</h1>{paragraphs}</article>
        <div class=related><h3>Related stories</h3><ul><li><a href=/tea>On tea</a><li><a href=/rye>On rye</a>
        <li><a href=/gone>On nothing</a></ul></div>
        <footer>Today is {today}. All rights reserved.</footer>"""
