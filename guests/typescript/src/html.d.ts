// The two ways to import a view.

/** The file's text. */
declare module "*.html" {
  const html: string;
  export default html;
}

/** The page that the project's Vite builds from this file. */
declare module "*.html?vite" {
  const html: string;
  export default html;
}
