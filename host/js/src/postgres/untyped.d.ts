// Dependencies that ship no types.
declare module "postgres-bytea" {
  export default function decode(text: string): Buffer;
}

declare module "fs-native-extensions" {
  export function tryLock(fd: number): boolean;
}
