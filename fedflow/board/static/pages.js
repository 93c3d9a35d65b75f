// Every page. `component` loads a module whose default export is drawn with the props {path, query, site}.
// `nav` is its group and its label in the header. `needs` is the least role that may open it, and a page that is
// `paired` has no use on a standalone site.
const jobs = () => import("./pages/jobs.js");

export const pages = [
  { path: "/running", title: "Running jobs", nav: ["Jobs", "Running"], component: jobs },
  { path: "/history", title: "Job history", nav: ["Jobs", "History"], component: jobs },
  { path: "/queue", title: "Queue", nav: ["Jobs", "Queue"], component: () => import("./pages/queue.js") },
  { path: "/sweeps", title: "Sweeps", nav: ["Jobs", "Sweeps"], component: () => import("./pages/sweeps.js") },
  { path: "/sweep", title: "Sweep", component: () => import("./pages/sweep.js") },
  { path: "/schedules", title: "Schedules", nav: ["Jobs", "Schedules"], component: () => import("./pages/schedules.js") },
  { path: "/schedule", title: "Schedule", component: () => import("./pages/schedule.js") },
  { path: "/submit", title: "Submit a job", nav: ["Jobs", "Submit"], needs: "submitter", component: () => import("./pages/submit.js") },
  { path: "/dashboard", title: "Job", component: () => import("./pages/job.js") },
  { path: "/details", title: "Component", component: () => import("./pages/component.js") },
  { path: "/compare", title: "Compare jobs", component: () => import("./pages/compare.js") },
  { path: "/tables", title: "Tables", nav: ["Data", "Tables"], component: () => import("./pages/tables.js") },
  { path: "/models", title: "Models", nav: ["Data", "Models"], component: () => import("./pages/models.js") },
  { path: "/grants", title: "Grants", nav: ["Data", "Grants"], paired: true, component: () => import("./pages/grants.js") },
  { path: "/approvals", title: "Approvals", nav: ["Data", "Approvals"], paired: true, component: () => import("./pages/approvals.js") },
  { path: "/ledger", title: "Ledger", nav: ["Data", "Ledger"], paired: true, component: () => import("./pages/ledger.js") },
  { path: "/parties", title: "Parties", nav: ["Site", "Parties"], component: () => import("./pages/parties.js") },
  { path: "/audit", title: "Audit log", nav: ["Site", "Audit"], needs: "admin", component: () => import("./pages/audit.js") },
  { path: "/tokens", title: "Tokens", nav: ["Site", "Tokens"], needs: "admin", paired: true, component: () => import("./pages/tokens.js") },
  { path: "/upkeep", title: "Upkeep", nav: ["Site", "Upkeep"], needs: "admin", component: () => import("./pages/upkeep.js") },
];

export const HOME = "/history";
