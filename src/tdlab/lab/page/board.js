// The painted grid, as the server takes it.

const at = (row, column) => (entry) => entry[0] === row && entry[1] === column;

export const rewardAt = (board, row, column) => board.rewards.find(at(row, column))?.[2];
export const jumpAt = (board, row, column) => board.jumps.find(at(row, column));

export function paint(board, row, column, brush, amount) {
  if (brush === "wind") {
    board.wind[column] = (board.wind[column] + 1) % 4;
    return;
  }
  const old = board.cells[row][column];
  const letter = brush !== "reward" ? brush : old === "#" ? "." : old;
  if (letter === "S") board.cells = board.cells.map((line) => line.replaceAll("S", "."));
  board.cells[row] = board.cells[row].slice(0, column) + letter + board.cells[row].slice(column + 1);
  board.rewards = board.rewards.filter((entry) => !at(row, column)(entry));
  board.jumps = board.jumps.filter((jump) => !at(row, column)(jump) && !(letter === "#" && at(row, column)(jump.slice(2))));
  if (brush === "reward") board.rewards.push([row, column, amount]);
}

export function resize(board, rows, columns) {
  const inside = ([row, column]) => row < rows && column < columns;
  board.cells = Array.from({ length: rows }, (_, row) => (board.cells[row] ?? "").padEnd(columns, ".").slice(0, columns));
  board.wind = Array.from({ length: columns }, (_, column) => board.wind[column] ?? 0);
  board.rewards = board.rewards.filter(inside);
  board.jumps = board.jumps.filter((jump) => inside(jump) && inside(jump.slice(2)));
}
