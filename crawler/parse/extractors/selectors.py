"""CSS selectors to XPath, with Scrapy's `::text` and `::attr(name)`."""

from cssselect import ExpressionError, GenericTranslator, HTMLTranslator, parse
from cssselect.parser import FunctionalPseudoElement, Selector


def css_to_xpath(css: str, *, html: bool) -> str:
    translator = HTMLTranslator() if html else GenericTranslator()
    return " | ".join(_translate(selector, translator) for selector in parse(css))


def _translate(selector: Selector, translator: GenericTranslator) -> str:
    path = translator.selector_to_xpath(selector, translate_pseudo_elements=False)
    pseudo = selector.pseudo_element
    if pseudo is None:
        return path
    # `p ::text` means all text within p, its own included.
    for any_descendant in ("/descendant-or-self::*/*", "/descendant::*"):
        if path.endswith(any_descendant):
            path = path.removesuffix(any_descendant) + "/descendant-or-self::*"
    if pseudo == "text":
        return f"{path}/text()"
    if isinstance(pseudo, FunctionalPseudoElement) and pseudo.name == "attr" and pseudo.arguments:
        name = "".join(token.value or "" for token in pseudo.arguments).strip()
        name = name.lower() if isinstance(translator, HTMLTranslator) else name
        return f"{path}/@*[name() = {translator.xpath_literal(name)}]"
    raise ExpressionError("the only pseudo-elements are ::text and ::attr(name)")
