"""Groceries, devices, parts and clothes, as shops and suppliers list them."""

import re

from bench.training.everyday.domain import Domain, Entity, Habits, plain
from bench.training.everyday.world import Record, World

_SIZES = {
    "goods": (
        "100 g,200 g,250 g,500 g,1 kg,2 kg",
        "250 ml,330 ml,500 ml,750 ml,1 l,2 l",
        "8 oz,12 oz,16 oz,32 oz",
    ),
    "devices": (
        "32 GB,64 GB,128 GB,256 GB,1 TB",
        "13 in,15 in,24 in,27 in",
        "500 W,750 W,1200 W",
        "12 V,18 V,24 V",
    ),
    "parts": (
        "M4 x 20,M6 x 20,M6 x 30,M8 x 30,M8 x 40",
        "6 mm,8 mm,10 mm,12 mm,25 mm",
        "1/4 in,3/8 in,1/2 in,3/4 in",
    ),
    "clothes": ("XS,S,M,L,XL,XXL", "36,38,40,42,44", "7,8,8.5,9,10"),
}
_OTHERWISE = {"1 kg": "1000 g", "500 g": "0.5 kg", "1 l": "1000 ml", "500 ml": "0,5 l", "750 ml": "75 cl"}
_OTHERWISE |= {
    "1 TB": "1000 GB",
    "10 mm": "1 cm",
    "S": "Small",
    "M": "Medium",
    "L": "Large",
    "2 l": "2 litres",
}


class Products(Domain):
    last_resort = decisive = ("extra", "brand", "line", "thing", "model", "size", "colour", "pack")
    bare = 0.25

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.kinds = world.rng.sample(list(_SIZES), world.pick((1, 1, 1, 4)))
        self.brand = world.zipf([world.rare() for _ in range(world.pick((5, 30, 150)))])
        self.models = world.pick(("@@-####", "@###", "@@##-@#", "#####-###", "@@@###@"))
        self.units = [
            (
                1,
                [
                    {"product": "{extra} {brand} {line} {model} {thing} {colour} {size} {pack} {puff}"},
                    {"product": "{puff} {extra} {brand} {thing} {line} {size} {pack}, {colour}, {model}"},
                    {"product": "{extra} {thing} {brand} {model} {line} {size} {colour} {pack} {puff}"},
                    {"product": "{extra} {line} {thing} {model} {colour} {pack} {size}", "brand": "{brand}"},
                    {
                        "product": "{extra} {brand} {line} {thing} {size} {colour} {pack} {puff}",
                        "brand": "{brand}",
                        "model": "{model}",
                    },
                    {
                        "product": "{extra} {brand} {line} {model} {thing} {pack}",
                        "size": "{size}",
                        "colour": "{colour}",
                    },
                ],
            ),
            plain(0.7, "price"),
            plain(0.35, "category"),
            plain(0.2, "barcode"),
            plain(0.3, "text"),
        ]
        self.keys = [self.last_resort]
        self.markup = world.pick((0, 0.03, 0.15))

    def new(self) -> Record:
        world = self.world
        kind = world.pick(self.kinds)
        sizes, coded = world.pick(_SIZES[kind]), kind in ("devices", "parts") and world.chance(0.85)
        thing, colours = world.term(kind), "flavours" if kind == "goods" else "colours"
        return {
            "extra": "",
            "brand": self.brand(),
            "line": ""
            if coded and world.chance(0.5)
            else world.pick((world.words(1, 2), world.rare())).title(),
            "thing": thing,
            "model": world.code(self.models) if coded else "",
            "size": world.pick(sizes.split(",")) if world.chance(0.8) else "",
            "colour": world.term(colours) if world.chance(0.6) else "",
            "pack": f"{world.pick((2, 6, 10))} Pack" if world.chance(0.1) else "",
            "price": f"{world.rng.lognormvariate(5 if kind == 'devices' else 2, 0.8) // 1 + 0.99:.2f}",
            "category": thing.lower(),
            "barcode": str(world.between(10**12, 9 * 10**12)),
            "text": world.words(6, 25) if "text" in self.shown else "",
            "_sizes": sizes,
            "_colours": colours,
        }

    def siblings(self, record: Record) -> list[Record]:
        world, model = self.world, record["model"]
        what = world.pick(
            ("size", "size", "colour", "colour", "pack", *("model", "model", "extra") * bool(model), "line")
        )
        if what == "extra":
            return [
                record | {"extra": world.term("extras"), "price": "14.99", "barcode": world.code("#" * 13)}
            ]
        options = {
            "size": record["_sizes"].split(","),
            "colour": world.listed(record["_colours"]),
            "pack": ("4 Pack", "6 Pack", "12 Pack", "24 Pack"),
            "model": [re.sub(r"\d(?=\D*$)", digit, model) for digit in "0123456789"],
            "line": [
                f"{record['line']} {mark}".strip() for mark in ("", "Pro", "Max", "Mini", "Plus", "2", "3")
            ],
        }[what]
        record[what], *others = world.rng.sample(options, min(len(options), world.pick((2, 2, 3, 5))))
        family = []
        for step, other in enumerate(others, 1):
            price = float(record["price"]) * (1 if what == "colour" else world.pick((1, 0.7, 1.2, 1.8)))
            family.append(
                record
                | {what: other, "price": f"{price:.2f}", "barcode": str(int(record["barcode"]) + step * 7)}
            )
        return family

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        world = self.world
        if habits.sometimes("other unit"):
            row["size"] = _OTHERWISE.get(row["size"], row["size"].replace(" in", '"').replace("oz", "ounce"))
        if habits.always("tight unit"):
            row["size"] = row["size"].replace(" ", "")
        if habits.always("model marks"):
            row["model"] = row["model"].replace("-", world.pick(("", " ", "/")))
        if row["pack"] and habits.always("pack"):
            row["pack"] = world.pick(("x{}", "{}pk", "Pack of {}", "{} ct")).format(row["pack"].split()[0])
        if habits.always("puff"):
            row["puff"] = " ".join(world.rng.sample(world.listed("puffs"), world.pick((1, 1, 2))))
        if habits.sometimes("short"):
            row["thing"], row["colour"] = world.abbreviate(row["thing"]), world.abbreviate(row["colour"])
        # One of these may go, while the line or the model code still names the product.
        part = world.pick(("brand", "thing", "colour", "size", "model" if row["line"] else "brand"))
        if habits.sometimes("no " + part) and (part in ("brand", "thing") or not entity.telling):
            row[part] = ""
        if later and world.chance(0.7):
            row["price"] = f"{float(row['price']) * (1 + world.rng.uniform(-1, 1) * self.markup):.2f}"
        if row["text"]:
            blurb = world.words(5, 20) if habits.always("own text") else row["text"]
            row["text"] = f"{row['brand']} {row['thing']} {blurb}"
