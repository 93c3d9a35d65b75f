const SPELLINGS = new Map([
  ["roc", "ROC"],
  ["ks", "KS"],
  ["auc", "AUC"],
  ["woe", "WOE"],
  ["iv", "IV"],
  ["psi", "PSI"],
  ["precision_recall", "Precision and recall"],
]);

/** A result's or a score's name as a heading: `mean_squared_error` becomes "Mean squared error". */
export function heading(name) {
  return SPELLINGS.get(name) ?? name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}
