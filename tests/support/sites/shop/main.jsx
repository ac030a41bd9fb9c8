// A shop that exists only in the browser: React, a router, a lazily loaded route and a JSON API.
import { lazy, Suspense, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Link, Navigate, Route, Routes, useParams } from "react-router";

const About = lazy(() => import("./about.jsx"));

function useJson(url) {
  const [data, setData] = useState(null);
  useEffect(() => void fetch(url).then((response) => response.json()).then(setData), [url]);
  return data;
}

function Home() {
  const products = useJson("/api/products");
  return (
    <main>
      <title>Shop</title>
      <Link to="/team">Team</Link>
      {products?.map(({ id, name }) => <Link key={id} to={`/products/${id}`}>{name}</Link>)}
    </main>
  );
}

function Product() {
  const product = useJson(`/api/products/${useParams().id}`);
  if (!product) return "Loading…";
  return (
    <main>
      <title>{product.name}</title>
      <p className="price">{product.price}</p>
      {product.next && <Link to={`/products/${product.next}`}>Next</Link>}
    </main>
  );
}

createRoot(document.getElementById("root")).render(
  <BrowserRouter>
    <Routes>
      <Route path="/" element={<Home />} />
      <Route path="/products/:id" element={<Product />} />
      <Route path="/about" element={<Suspense><About /></Suspense>} />
      <Route path="/team" element={<Navigate to="/about" replace />} />
    </Routes>
  </BrowserRouter>,
);
