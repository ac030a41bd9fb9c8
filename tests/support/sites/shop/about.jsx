export default function About() {
  return (
    <main>
      <title>Über uns</title>
      <h1>Who we are</h1>
    </main>
  );
}
