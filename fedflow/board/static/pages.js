// Every page. `component` loads a module whose default export is drawn with the props {path, query, site}.
// `nav` is its label in the header.
const jobs = () => import("./pages/jobs.js");

export const pages = [
  { path: "/running", title: "Running jobs", nav: "Running", component: jobs },
  { path: "/history", title: "Job history", nav: "History", component: jobs },
  { path: "/dashboard", title: "Job", component: () => import("./pages/job.js") },
  { path: "/details", title: "Component", component: () => import("./pages/component.js") },
  { path: "/compare", title: "Compare jobs", component: () => import("./pages/compare.js") },
  { path: "/tables", title: "Tables", nav: "Tables", component: () => import("./pages/tables.js") },
  { path: "/parties", title: "Parties", nav: "Parties", component: () => import("./pages/parties.js") },
  { path: "/submit", title: "Submit a job", nav: "Submit", component: () => import("./pages/submit.js") },
];

export const HOME = "/history";
