// Every page. `component` loads a module whose default export is drawn with the props {path, query, site}.
// `nav` is its label in the header.
const jobs = () => import("./pages/jobs.js");

export const pages = [
  { path: "/running", title: "Running jobs", nav: "Running", component: jobs },
  { path: "/history", title: "Job history", nav: "History", component: jobs },
  { path: "/dashboard", title: "Job", component: () => import("./pages/job.js") },
  { path: "/details", title: "Component", component: () => import("./pages/component.js") },
  { path: "/compare", title: "Compare jobs", component: () => import("./pages/compare.js") },
  { path: "/queue", title: "Queue", nav: "Queue", component: () => import("./pages/queue.js") },
  { path: "/sweeps", title: "Sweeps", nav: "Sweeps", component: () => import("./pages/sweeps.js") },
  { path: "/sweep", title: "Sweep", component: () => import("./pages/sweep.js") },
  { path: "/schedules", title: "Schedules", nav: "Schedules", component: () => import("./pages/schedules.js") },
  { path: "/schedule", title: "Schedule", component: () => import("./pages/schedule.js") },
  { path: "/models", title: "Model tags", nav: "Models", component: () => import("./pages/models.js") },
  { path: "/tables", title: "Tables", nav: "Tables", component: () => import("./pages/tables.js") },
  { path: "/parties", title: "Parties", nav: "Parties", component: () => import("./pages/parties.js") },
  { path: "/upkeep", title: "Upkeep", nav: "Upkeep", component: () => import("./pages/upkeep.js") },
  { path: "/submit", title: "Submit a job", nav: "Submit", component: () => import("./pages/submit.js") },
];

export const HOME = "/history";
